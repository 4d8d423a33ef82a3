//! The inputs of the two papers, as recipes.

mod irmas;
mod thesis;

pub use irmas::Summary;
pub use thesis::Thesis;
