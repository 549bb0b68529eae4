//! Test equipment that several checks share. None of it is part of the product.

pub mod fixtures;
pub mod fuzz;
pub mod hostile;
pub mod manual;
pub mod recorder;
pub mod reference;
pub mod script;
pub mod statistics;
