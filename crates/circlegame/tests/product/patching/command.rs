//! `circlegame patch`
