//! How far validation is trusted to judge each class.

use timbrel_models::Model;

/// The share of a class's reports that must be right: usually, and with `--strict`.
const USUAL_PRECISION: f64 = 0.5;
const STRICT_PRECISION: f64 = 0.99;
/// One odd performer can make a class look like chance, so it takes this many to silence one.
const FEWEST_PERFORMERS: usize = 3;
/// Worth a warning: an average precision under the first, or a threshold over the second.
const POOR_RANKING: f64 = 0.5;
const SILENCING_THRESHOLD: f32 = 0.95;

/// For [`Model::calibrated`], from each class's held-out `performers`.
pub fn needed_precisions(classes: &[String], performers: &[usize], strict: &[String]) -> Vec<f64> {
    let needed = |(class, &performers): (&String, &usize)| match performers {
        _ if strict.contains(class) => STRICT_PRECISION,
        FEWEST_PERFORMERS.. => USUAL_PRECISION,
        _ => 0.0,
    };
    classes.iter().zip(performers).map(needed).collect()
}

/// A warning for each class that validation could not check, or found wanting.
pub fn doubts(model: &Model, average_precisions: &[Option<f64>]) -> Vec<String> {
    let doubt = |((class, &threshold), precision): ((&String, &f32), &Option<f64>)| match precision
    {
        None => Some(format!(
            "no performer of {class:?} could be held out, so its scores are unchecked; give it several"
        )),
        _ if threshold > SILENCING_THRESHOLD => Some(format!(
            "{class:?} will hardly ever be reported, since the held-out performers did not show it to be right often enough; give it more performers"
        )),
        Some(..POOR_RANKING) => Some(format!(
            "{class:?} did badly on the held-out performers; give it more performers, or train for longer"
        )),
        Some(_) => None,
    };
    let classes = model.classes().iter().zip(model.thresholds());
    classes.zip(average_precisions).filter_map(doubt).collect()
}

#[cfg(test)]
mod tests {
    use timbrel_models::{Architecture, Head, Network};

    use super::*;

    #[test]
    fn few_performers_cannot_silence_a_class_unless_it_is_strict() {
        let classes = ["a", "b", "c"].map(String::from);
        let needed = needed_precisions(&classes, &[2, 3, 1], &classes[2..]);
        assert_eq!(needed, [0.0, USUAL_PRECISION, STRICT_PRECISION]);
    }

    #[test]
    fn an_unchecked_a_silenced_and_a_poor_class_are_named() {
        let network = Network::new(Architecture::dense(4, &[], 4, Head::Sigmoid), 0).unwrap();
        let model = Model::new(network, ["a", "b", "c", "d"], "four").unwrap();
        let model = model.with_thresholds(vec![0.4, 0.995, 0.4, 0.4]).unwrap();
        let doubts = doubts(&model, &[None, Some(0.9), Some(0.3), Some(0.9)]);
        assert_eq!(doubts.len(), 3);
        for (doubt, words) in
            doubts
                .iter()
                .zip(["\"a\" could be", "\"b\" will hardly", "\"c\" did badly"])
        {
            assert!(doubt.contains(words), "{doubt}");
        }
    }
}
