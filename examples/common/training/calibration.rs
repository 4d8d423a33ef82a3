//! How far validation is trusted to judge each class.

use crate::cli::warn;

/// The share of a class's reports that must be right: usually, and with `--strict`.
const USUAL_PRECISION: f64 = 0.5;
const STRICT_PRECISION: f64 = 0.99;
/// One odd performer can make a class look like chance, so it takes this many to silence one.
const FEWEST_PERFORMERS: usize = 2;

/// For [`timbrel_models::Model::calibrated`], from each class's held-out `performers`.
pub fn needed_precisions(classes: &[String], performers: &[usize], strict: &[String]) -> Vec<f64> {
    let needed = |(class, &performers): (&String, &usize)| match performers {
        _ if strict.contains(class) => STRICT_PRECISION,
        FEWEST_PERFORMERS.. => USUAL_PRECISION,
        _ => 0.0,
    };
    classes.iter().zip(performers).map(needed).collect()
}

/// Names the classes that validation could not check, or found wanting.
pub fn warn_of_doubtful_classes(classes: &[String], average_precisions: &[Option<f64>]) {
    for (class, precision) in classes.iter().zip(average_precisions) {
        match precision {
            None => warn(format!(
                "no performer of {class:?} could be held out, so its scores are unchecked; give it several"
            )),
            Some(..USUAL_PRECISION) => warn(format!(
                "{class:?} did badly on the held-out performers; give it more performers, or train for longer"
            )),
            Some(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_performer_cannot_silence_a_class_unless_it_is_strict() {
        let classes = ["a", "b", "c"].map(String::from);
        let needed = needed_precisions(&classes, &[1, 2, 1], &classes[2..]);
        assert_eq!(needed, [0.0, USUAL_PRECISION, STRICT_PRECISION]);
    }
}
