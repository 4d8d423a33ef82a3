//! Scaling or PCA before a network, and the one model file that holds both.

use anyhow::{Result, bail};
use ndarray::{Array2, Array3, Axis};
use timbrel_models::{Model, Network};
use timbrel_reduce::{Pca, Scaler, Source, Stored};

/// What turns rows of features into a network's inputs. It is fitted on training rows alone.
#[derive(Clone, Debug, PartialEq)]
pub enum Reducer {
    /// A scaling of each column.
    Scaler(Scaler),
    /// A projection, with the scaling that it was fitted with.
    Pca(Pca),
}

impl Reducer {
    /// The network's inputs.
    pub fn transform(&self, rows: &dyn Source) -> Result<Array2<f32>> {
        Ok(match self {
            Self::Scaler(scaler) => scaler.transform(rows)?,
            Self::Pca(pca) => pca.transform(rows)?,
        })
    }

    /// The network's input for the features of one clip, as (1, value, 1).
    pub fn input_of(&self, features: &Array3<f32>) -> Result<Array3<f32>> {
        Ok(self
            .transform(&features.to_shape((1, features.len()))?)?
            .insert_axis(Axis(2)))
    }

    /// A model of this and the network after it, for features of `recipe`.
    pub fn model(&self, network: Network, classes: &[String], recipe: &str) -> Result<Model> {
        let model = Model::new(network, classes, after_reduction(recipe))?;
        Ok(match self {
            Self::Scaler(scaler) => model.with_attachment("scaler", scaler.to_bytes()?),
            Self::Pca(pca) => model.with_attachment("pca", pca.to_bytes()?),
        })
    }

    /// The reducer that a model holds, if any, and the recipe of the features that come before it.
    pub fn in_model(model: &Model) -> Result<(Option<Self>, &str)> {
        let Some(recipe) = model.recipe().strip_prefix(&after_reduction("")) else {
            return Ok((None, model.recipe()));
        };
        let reducer = match (model.attachment("scaler"), model.attachment("pca")) {
            (Some(bytes), None) => Self::Scaler(Scaler::from_bytes(bytes)?),
            (None, Some(bytes)) => Self::Pca(Pca::from_bytes(bytes)?),
            _ => bail!("the model must hold either a scaler or a PCA"),
        };
        Ok((Some(reducer), recipe))
    }
}

/// The recipe of the network's own inputs, so that the bare network refuses unreduced features.
fn after_reduction(recipe: &str) -> String {
    format!("the attached reduction of {recipe}")
}

#[cfg(test)]
mod tests {
    use timbrel_models::Architecture;
    use timbrel_reduce::{Keep, PcaSettings};

    use super::*;

    #[test]
    fn the_reducer_travels_in_the_model_file() {
        let labels = [0, 1, 0, 1, 0, 1];
        let rows = Array2::from_shape_fn((6, 9), |(row, column)| {
            1e4 + (labels[row] * column) as f32 + 0.01 * row as f32
        });
        let pca = PcaSettings {
            standardise: true,
            ..PcaSettings::new(Keep::Components(2))
        };
        for reducer in [
            Reducer::Scaler(Scaler::standard(&rows).unwrap()),
            Reducer::Pca(pca.fit(&rows).unwrap()),
        ] {
            let inputs = reducer.transform(&rows).unwrap().ncols();
            let network = Network::new(Architecture::shallow(inputs, 32, 2), 0).unwrap();
            let classes = ["flute", "cello"].map(String::from);
            let model = reducer.model(network, &classes, "nine").unwrap();
            let model = Model::from_bytes(&model.to_bytes()).unwrap();

            assert_eq!(Reducer::in_model(&model).unwrap(), (Some(reducer), "nine"));
            assert!(model.predict("nine", rows.view()).is_err());
        }
    }
}
