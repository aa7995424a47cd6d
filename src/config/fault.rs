/// What is wrong with the file, and at which byte.
pub(super) struct Fault(pub Option<usize>, pub String);
