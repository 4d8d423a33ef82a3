//! Names of artists, songs and classes: comparing them, and writing them into cells and messages.

use std::ffi::OsStr;

use unicode_normalization::UnicodeNormalization;

/// How many names a message lists before it only counts.
const MOST_LISTED: usize = 5;

const MONTHS: &str =
    "january february march april may june july august september october november december";

/// What is left of a name without letter case, accents, spaces and punctuation.
///
/// MUSDB18's `Music Delta - 80s Rock` and MedleyDB's `MusicDelta_80sRock` have the same key, as do
/// all 46 songs that the two share.
///
/// ```
/// assert_eq!(timbrel_datasets::name_key("Sigur Rós"), "sigurros");
/// ```
pub fn name_key(name: &str) -> String {
    // Only the accents that people leave out are dropped. The marks of other scripts make letters.
    let key: String = name
        .nfkd()
        .filter(|c| !('\u{300}'..='\u{36f}').contains(c))
        .nfc()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect();
    if key.is_empty() { name.to_owned() } else { key }
}

/// `name` with its accents stored as a keyboard types them. macOS stores a file's apart.
pub(crate) fn composed(name: &str) -> String {
    name.nfc().collect()
}

/// The members of a credit such as `A feat. B`, `A (ft. B)` or `A & B`, in lower case.
pub(crate) fn members(credit: &str) -> Vec<String> {
    let mut credit = credit.to_lowercase();
    for lead in [" ", "(", "["] {
        for word in ["featuring ", "feat.", "feat ", "ft.", "ft "] {
            credit = credit.replace(&format!("{lead}{word}"), " & ");
        }
    }
    credit
        .split(" & ")
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .map(String::from)
        .collect()
}

/// As [`members`], for the corpora that add a remixer in brackets: `A (remixer)`.
pub(crate) fn members_without_remixer(credit: &str) -> Vec<String> {
    members(credit.split(['(', '[']).next().unwrap_or_default())
}

/// A few of `names`, for a message.
pub(crate) fn some_of(names: &[impl AsRef<str>]) -> String {
    let listed: Vec<&str> = names.iter().take(MOST_LISTED).map(AsRef::as_ref).collect();
    match names.len() - listed.len() {
        0 => listed.join(", "),
        more => format!("{} and {more} more", listed.join(", ")),
    }
}

/// A file's name or path as text. A byte that is not UTF-8 is written as in `%E9`, which keeps
/// such names apart.
///
/// ```
/// assert_eq!(timbrel_datasets::name_text("café.wav"), "café.wav");
/// ```
pub fn name_text(name: impl AsRef<OsStr>) -> String {
    let mut text = String::new();
    for chunk in name.as_ref().as_encoded_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
    }
    text
}

/// A name for a CSV cell, behind an apostrophe if a spreadsheet would take it for a formula,
/// number or date.
///
/// ```
/// assert_eq!(timbrel_datasets::text_cell("=1+1"), "'=1+1");
/// assert_eq!(timbrel_datasets::text_cell("flute"), "flute");
/// ```
pub fn text_cell(name: &str) -> String {
    let formula =
        name.starts_with(['=', '+', '-', '@', '#', '\'']) || name.starts_with(char::is_whitespace);
    let is_numeric = |word: &str| {
        let word = word.to_lowercase();
        ["", "e", "t", "am", "pm"].contains(&word.as_str())
            || word.len() >= 3 && MONTHS.split(' ').any(|month| month.starts_with(&word))
    };
    let number = name.contains(|c: char| c.is_ascii_digit())
        && name
            .split(|c: char| c.is_ascii_digit() || " .,:/-+%$€£¥()".contains(c))
            .all(is_numeric);
    let truth = ["true", "false"]
        .iter()
        .any(|word| name.eq_ignore_ascii_case(word));
    let apostrophe = if formula || number || truth { "'" } else { "" };
    format!("{apostrophe}{name}")
}

/// Joins names by `;`. Each is guarded, since some spreadsheets cut cells at the semicolon.
pub(crate) fn to_cell(names: &[impl AsRef<str>]) -> String {
    let guard = |name: &str| text_cell(name).replace('%', "%25").replace(';', "%3B");
    names
        .iter()
        .map(|name| guard(name.as_ref()))
        .collect::<Vec<_>>()
        .join(";")
}

/// The reverse of [`to_cell`].
pub(crate) fn from_cell(cell: &str) -> Vec<String> {
    let plain = |name: &str| {
        name.strip_prefix('\'')
            .unwrap_or(name)
            .replace("%3B", ";")
            .replace("%25", "%")
    };
    cell.split(';')
        .filter(|name| !name.is_empty())
        .map(plain)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_spreadsheet_would_evaluate_is_guarded() {
        assert_eq!(
            to_cell(&["=1+1", "007", "3-4", "a;@b", "Leaf", "10cc"]),
            "'=1+1;'007;'3-4;a%3B@b;Leaf;10cc"
        );
        for name in ["May 5", "1-Dec", "SEPT2", "3 AM", "€5", "#N/A", "1e5"] {
            assert_eq!(text_cell(name), format!("'{name}"));
        }
        for name in ["May", "Maroon 5", "U2", "march/1.wav"] {
            assert_eq!(text_cell(name), name);
        }
    }

    #[test]
    fn accents_do_not_make_another_name_but_the_marks_of_kana_do() {
        for name in ["Bj\u{f6}rk", "Bjo\u{308}rk", "ＢＪＯＲＫ"] {
            assert_eq!(name_key(name), "bjork");
        }
        assert_eq!(name_key("\u{304b}\u{3099}"), name_key("\u{304c}"));
        assert_ne!(name_key("\u{304b}"), name_key("\u{304c}"));
    }

    #[test]
    fn guests_and_remixers_do_not_hide_an_artist() {
        assert_eq!(members("Triviul feat. The Fiend"), ["triviul", "the fiend"]);
        assert_eq!(
            members_without_remixer("The Easton Ellises (Baumi)"),
            ["the easton ellises"]
        );
    }

    proptest::proptest! {
        #[test]
        fn names_survive_a_cell(names in proptest::collection::vec("[a=';%235B @-]{1,6}", 0..4)) {
            proptest::prop_assert_eq!(from_cell(&to_cell(&names)), names);
        }
    }
}
