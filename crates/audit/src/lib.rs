//! Test equipment that several checks share. None of it is part of the product.

pub mod arena;
pub mod fixtures;
pub mod fuzz;
pub mod hostile;
pub mod manual;
pub mod script;
pub mod seeded;
