//! A tree of independently trained learners.

use ndarray::{ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use crate::classifier::{Classifier, check_rows};
use crate::error::{Error, Result, check_count, check_labels};
use crate::stored::Stored;
use crate::taxonomy::{Taxonomy, words};

/// The task of one node of a hierarchy.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Node {
    /// Its place among the nodes: the root is 0, and the rest follow depth first.
    pub index: usize,
    /// How many branches it chooses among.
    pub branches: usize,
    /// The training rows whose classes lie below it.
    pub rows: Vec<usize>,
    /// The right branch for each of those rows.
    pub labels: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Branch {
    Class(usize),
    Node(usize),
}

/// A model at each choice of a [`Taxonomy`]. A row follows their answers down to a class.
///
/// The models can be of any type, and of several through `Box<dyn Classifier>` or an enum. A model
/// that answers with no branch of its node, as a sigmoid head can, gives the thesis's "others":
/// the index after the last class.
///
/// ```
/// use ndarray::{Axis, array};
/// use timbrel_classify::{Classifier, Hierarchy, SvmSettings};
///
/// let taxonomy = r#"["drums", ["cello", "violin"]]"#.parse()?;
/// let classes = ["cello", "drums", "violin"];
/// let rows = array![[0.0], [0.2], [5.0], [5.2], [1.0], [1.2]];
/// let hierarchy = Hierarchy::fit(&taxonomy, &classes, &[0, 0, 1, 1, 2, 2], |node| {
///     SvmSettings::default().fit(rows.select(Axis(0), &node.rows).view(), &node.labels)
/// })?;
/// assert_eq!(hierarchy.predict(array![[1.1], [5.1]].view())?, [2, 1]);
/// # Ok::<(), timbrel_classify::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hierarchy<M> {
    classes: usize,
    /// The branches of each node. A node comes before those below it.
    nodes: Vec<Vec<Branch>>,
    models: Vec<M>,
}

impl<M> Hierarchy<M> {
    /// Fits each node in turn. `labels` are indices into `classes`, which must be the leaves.
    pub fn fit<E: From<Error>>(
        taxonomy: &Taxonomy,
        classes: &[impl AsRef<str>],
        labels: &[usize],
        mut fit_node: impl FnMut(&Node) -> Result<M, E>,
    ) -> Result<Self, E> {
        check_labels(labels, classes.len())?;
        let nodes = link(taxonomy, classes)?;
        let tasks: Vec<Node> = (0..nodes.len())
            .map(|index| task(&nodes, index, labels))
            .collect::<Result<_>>()?;
        let models = tasks.iter().map(&mut fit_node).collect::<Result<_, E>>()?;
        Ok(Self {
            classes: classes.len(),
            nodes,
            models,
        })
    }

    /// Joins models that were fitted or stored elsewhere, given in the order of [`Node::index`].
    pub fn from_models(
        taxonomy: &Taxonomy,
        classes: &[impl AsRef<str>],
        models: Vec<M>,
    ) -> Result<Self> {
        let nodes = link(taxonomy, classes)?;
        check_count("models, one for each node", nodes.len(), models.len())?;
        Ok(Self {
            classes: classes.len(),
            nodes,
            models,
        })
    }

    /// The nodes' models, in the order of [`Node::index`].
    pub fn models(&self) -> &[M] {
        &self.models
    }

    /// Each node's task on other labelled rows, for judging the nodes one by one.
    pub fn tasks(&self, labels: &[usize]) -> Result<Vec<Node>> {
        check_labels(labels, self.classes)?;
        (0..self.nodes.len())
            .map(|index| task(&self.nodes, index, labels))
            .collect()
    }

    /// Classifies inputs of any kind. `choose` gives a model's branch for each of some rows.
    pub fn predict_with<E: From<Error>>(
        &self,
        rows: usize,
        mut choose: impl FnMut(&M, &[usize]) -> Result<Vec<usize>, E>,
    ) -> Result<Vec<usize>, E> {
        let mut predictions = vec![self.classes; rows];
        let mut waiting = vec![Vec::new(); self.nodes.len()];
        waiting[0] = (0..rows).collect();
        for (index, (branches, model)) in self.nodes.iter().zip(&self.models).enumerate() {
            let rows = std::mem::take(&mut waiting[index]);
            if rows.is_empty() {
                continue;
            }
            let choices = choose(model, &rows)?;
            check_count("predictions", rows.len(), choices.len())?;
            for (row, choice) in rows.into_iter().zip(choices) {
                match branches.get(choice) {
                    Some(&Branch::Class(class)) => predictions[row] = class,
                    Some(&Branch::Node(below)) => waiting[below].push(row),
                    None => {}
                }
            }
        }
        Ok(predictions)
    }
}

impl<M: Classifier> Classifier for Hierarchy<M> {
    fn predict(&self, rows: ArrayView2<f32>) -> Result<Vec<usize>> {
        check_rows(rows, rows.ncols())?;
        self.predict_with(rows.nrows(), |model, chosen| {
            model.predict(rows.select(Axis(0), chosen).view())
        })
    }
}

impl<M: Stored> Stored for Hierarchy<M> {
    const KIND: &'static str = "hierarchy";

    fn is_consistent(&self) -> bool {
        let leads_down = |(index, branches): (usize, &Vec<Branch>)| {
            branches.iter().all(|&branch| match branch {
                Branch::Class(class) => class < self.classes,
                Branch::Node(below) => (index + 1..self.nodes.len()).contains(&below),
            })
        };
        !self.nodes.is_empty()
            && self.nodes.len() == self.models.len()
            && self.nodes.iter().enumerate().all(leads_down)
            && self.models.iter().all(M::is_consistent)
    }
}

fn refusal(problem: String) -> Error {
    Error::Hierarchy { problem }
}

/// The branches of every node, with names replaced by indices.
fn link(taxonomy: &Taxonomy, classes: &[impl AsRef<str>]) -> Result<Vec<Vec<Branch>>> {
    let names: Vec<&str> = classes.iter().map(AsRef::as_ref).collect();
    let mut unplaced: Vec<_> = names.iter().map(|name| Some(words(name))).collect();
    let mut nodes = Vec::new();
    if let Branch::Class(_) = link_branch(taxonomy, &mut unplaced, &mut nodes)? {
        return Err(refusal("its root must be a list".to_owned()));
    }
    match unplaced.iter().position(Option::is_some) {
        Some(class) => Err(refusal(format!(
            "the class {:?} is not in it",
            names[class]
        ))),
        None => Ok(nodes),
    }
}

fn link_branch(
    taxonomy: &Taxonomy,
    unplaced: &mut [Option<Vec<String>>],
    nodes: &mut Vec<Vec<Branch>>,
) -> Result<Branch> {
    match taxonomy {
        Taxonomy::Class(name) => {
            let key = Some(words(name));
            let class = unplaced.iter().position(|class| *class == key);
            let class = class
                .ok_or_else(|| refusal(format!("{name:?} is no class, or is listed twice")))?;
            unplaced[class] = None;
            Ok(Branch::Class(class))
        }
        Taxonomy::Choice(branches) if branches.len() < 2 => Err(refusal(format!(
            "the list of {:?} needs a second branch",
            taxonomy.classes()
        ))),
        Taxonomy::Choice(branches) => {
            let index = nodes.len();
            nodes.push(Vec::new());
            nodes[index] = branches
                .iter()
                .map(|branch| link_branch(branch, unplaced, nodes))
                .collect::<Result<_>>()?;
            Ok(Branch::Node(index))
        }
    }
}

fn leads_to(nodes: &[Vec<Branch>], branch: Branch, class: usize) -> bool {
    match branch {
        Branch::Class(leaf) => leaf == class,
        Branch::Node(index) => nodes[index]
            .iter()
            .any(|&branch| leads_to(nodes, branch, class)),
    }
}

fn task(nodes: &[Vec<Branch>], index: usize, labels: &[usize]) -> Result<Node> {
    let branch_of = |class| {
        nodes[index]
            .iter()
            .position(|&branch| leads_to(nodes, branch, class))
    };
    let below = labels
        .iter()
        .enumerate()
        .filter_map(|(row, &class)| Some((row, branch_of(class)?)));
    let (rows, labels): (Vec<_>, _) = below.unzip();
    if rows.is_empty() {
        return Err(refusal(format!(
            "no row has any of the classes below node {index}"
        )));
    }
    Ok(Node {
        index,
        branches: nodes[index].len(),
        rows,
        labels,
    })
}
