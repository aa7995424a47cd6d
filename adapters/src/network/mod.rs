//! The one way to reach the network. Every request and socket gets its proxy and its trust roots here.

#[cfg(feature = "network")]
mod endpoint;
mod fault;
#[cfg(feature = "network")]
mod proxy;
#[cfg(feature = "network")]
mod trust;

#[cfg(feature = "network")]
pub use endpoint::Endpoint;
#[cfg(any(feature = "discord", feature = "slack"))]
pub(crate) use endpoint::root_cause;
pub use fault::Fault;
