//! Thresholds for classes that were learnt from a few clips.

use anyhow::Result;
use timbrel_models::Model;

use crate::cli::warn;

/// Calibration gives more than this to a class that it finds no better than chance.
const DISTRUSTED_ABOVE: f32 = 0.99;
const NEUTRAL: f32 = 0.5;

/// Gives a neutral threshold to the classes, other than `strict` ones, that calibration switched off.
///
/// With a few clips it has heard one performer of a class, and one odd performer proves nothing.
pub fn with_every_class_reported(model: Model, strict: &[String]) -> Result<Model> {
    let mut thresholds = model.thresholds().to_vec();
    for (class, threshold) in model.classes().iter().zip(&mut thresholds) {
        if *threshold > DISTRUSTED_ABOVE && !strict.contains(class) {
            warn(format!(
                "{class:?} did badly on the held-out performers, so its threshold is unchecked; give it more performers"
            ));
            *threshold = NEUTRAL;
        }
    }
    Ok(model.with_thresholds(thresholds)?)
}

#[cfg(test)]
mod tests {
    use timbrel_models::{Architecture, Head, Network};

    use super::*;

    #[test]
    fn only_a_strict_class_stays_switched_off() {
        let network = Network::new(Architecture::dense(4, &[], 3, Head::Sigmoid), 0).unwrap();
        let model = Model::new(network, ["a", "b", "c"], "four").unwrap();
        let model = model.with_thresholds(vec![0.995, 0.995, 0.9]).unwrap();
        let model = with_every_class_reported(model, &["b".to_owned()]).unwrap();
        assert_eq!(model.thresholds(), [0.5, 0.995, 0.9]);
    }
}
