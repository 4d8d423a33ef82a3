//! Keeping a decoder's panic on corrupt data from the caller.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// The result of `job`, or `None` if it panicked. Whatever it was changing must then be dropped.
///
/// The first call wraps the panic hook, so that it stays silent for these panics and no others.
pub(super) fn guarded<T>(job: impl FnOnce() -> T) -> Option<T> {
    static WRAP_HOOK: Once = Once::new();
    if cfg!(panic = "unwind") && !WRAP_HOOK.is_completed() && !std::thread::panicking() {
        WRAP_HOOK.call_once(|| {
            let hook = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                if !IS_GUARDED.get() {
                    hook(info);
                }
            }));
        });
    }
    IS_GUARDED.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(job));
    IS_GUARDED.set(false);
    result.ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_none_and_later_ones_are_heard_again() {
        assert_eq!(guarded(|| 7), Some(7));
        assert_eq!(guarded(|| -> u8 { panic!("corrupt") }), None);
        assert!(!IS_GUARDED.get());
    }
}
