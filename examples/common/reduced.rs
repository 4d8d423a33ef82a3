//! Scaling or PCA before a network, and the one model file that holds both.

use anyhow::{Result, bail};
use ndarray::{Array2, Array3, Axis};
use timbrel_classify::Classifier;
use timbrel_models::{Model, Network};
use timbrel_reduce::{Pca, Scaler, Source, Stored};

use crate::network::NetworkClassifier;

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
        self.attach_to(Model::new(network, classes, after_reduction(recipe))?)
    }

    /// The reducer that a model holds, if any, and the recipe of the features that come before it.
    pub fn in_model(model: &Model) -> Result<(Option<Self>, &str)> {
        let Some(recipe) = model.recipe().strip_prefix(&after_reduction("")) else {
            return Ok((None, model.recipe()));
        };
        Ok((Some(Self::attached_to(model)?), recipe))
    }

    fn attach_to(&self, model: Model) -> Result<Model> {
        Ok(match self {
            Self::Scaler(scaler) => model.with_attachment("scaler", scaler.to_bytes()?),
            Self::Pca(pca) => model.with_attachment("pca", pca.to_bytes()?),
        })
    }

    fn attached_to(model: &Model) -> Result<Self> {
        Ok(
            match (model.attachment("scaler"), model.attachment("pca")) {
                (Some(bytes), None) => Self::Scaler(Scaler::from_bytes(bytes)?),
                (None, Some(bytes)) => Self::Pca(Pca::from_bytes(bytes)?),
                _ => bail!("the model must hold either a scaler or a PCA"),
            },
        )
    }
}

/// A network, and the reducer whose output it was trained on.
#[derive(Clone, Debug)]
pub struct ReducedNetwork {
    /// The first step.
    pub reducer: Reducer,
    /// The second step.
    pub network: NetworkClassifier,
}

impl ReducedNetwork {
    /// The class of each row of features.
    pub fn predict(&self, rows: &dyn Source) -> Result<Vec<usize>> {
        Ok(self.network.predict(self.reducer.transform(rows)?.view())?)
    }

    /// What its model file holds, given a name for each output and the recipe of the features.
    pub fn to_model(&self, outputs: &[impl AsRef<str>], recipe: &str) -> Result<Model> {
        let model = self.network.to_model(outputs, &after_reduction(recipe))?;
        self.reducer.attach_to(model)
    }

    /// Undoes [`to_model`](Self::to_model), and refuses a model that was made for another recipe.
    pub fn from_model(model: &Model, recipe: &str) -> Result<Self> {
        let reducer = Reducer::attached_to(model)?;
        Ok(Self {
            reducer,
            network: NetworkClassifier::from_model(model, &after_reduction(recipe))?,
        })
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
    use crate::network::NetworkSettings;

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
            let inputs = reducer.transform(&rows).unwrap();
            let network = NetworkSettings::new(Architecture::shallow(1, 32, 1), 200)
                .fit(inputs.view(), &labels)
                .unwrap();
            let fitted = ReducedNetwork { reducer, network };
            let model = Model::from_bytes(
                &fitted
                    .to_model(&["flute", "cello"], "nine")
                    .unwrap()
                    .to_bytes(),
            )
            .unwrap();

            let loaded = ReducedNetwork::from_model(&model, "nine").unwrap();
            assert_eq!(loaded.predict(&rows).unwrap(), labels);
            assert_eq!(loaded.reducer, fitted.reducer);
            assert_eq!(
                loaded.network.scores(inputs.view()).unwrap(),
                fitted.network.scores(inputs.view()).unwrap()
            );
            assert!(ReducedNetwork::from_model(&model, "ten").is_err());
            assert!(model.predict("nine", rows.view()).is_err());
        }
    }
}
