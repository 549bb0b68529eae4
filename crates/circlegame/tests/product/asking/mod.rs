//! Lists in, and questions asked, through the command.
