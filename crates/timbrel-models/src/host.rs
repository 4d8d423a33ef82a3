//! Reading and changing the values of a contiguous `f32` tensor in main memory, without a copy.

use std::cell::Cell;
use std::ops::{Deref, Range};

use candle_core::{CpuStorage, Error, InplaceOp1, Layout, Result, Storage, Tensor, bail};

fn range(layout: &Layout) -> Result<Range<usize>> {
    let (start, end) = layout
        .contiguous_offsets()
        .ok_or(Error::RequiresContiguous { op: "host" })?;
    Ok(start..end)
}

/// The values that candle passes to a custom op.
pub(crate) fn stored<'a>(storage: &'a CpuStorage, layout: &Layout) -> Result<&'a [f32]> {
    Ok(&storage.as_slice()?[range(layout)?])
}

/// The values of a tensor, locked for reading while the result lives.
pub(crate) fn values(tensor: &Tensor) -> Result<impl Deref<Target = [f32]>> {
    struct Guard<G>(G, Range<usize>);

    impl<G: Deref<Target = Storage>> Deref for Guard<G> {
        type Target = [f32];

        fn deref(&self) -> &[f32] {
            match &*self.0 {
                Storage::Cpu(CpuStorage::F32(values)) => &values[self.1.clone()],
                _ => unreachable!("checked when the guard was made"),
            }
        }
    }

    let (storage, layout) = tensor.storage_and_layout();
    if !matches!(*storage, Storage::Cpu(CpuStorage::F32(_))) {
        bail!("expected f32 values in main memory");
    }
    Ok(Guard(storage, range(layout)?))
}

/// Changes a tensor's values in place.
pub(crate) fn modify(tensor: &Tensor, change: impl FnOnce(&mut [f32])) -> Result<()> {
    struct Change<F>(Cell<Option<F>>);

    impl<F: FnOnce(&mut [f32])> InplaceOp1 for Change<F> {
        fn name(&self) -> &'static str {
            "modify"
        }

        fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> Result<()> {
            let (CpuStorage::F32(values), Some(change)) = (storage, self.0.take()) else {
                bail!("expected f32 values in main memory");
            };
            change(&mut values[range(layout)?]);
            Ok(())
        }
    }

    tensor.inplace_op1(&Change(Cell::new(Some(change))))
}
