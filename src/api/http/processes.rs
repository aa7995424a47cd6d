//! Tracking a process of this machine, to be stopped when its session's work ends.

use std::net::{IpAddr, SocketAddr};

use axum::Json;
use axum::extract::ConnectInfo;
use axum::http::HeaderMap;
use serde::{Deserialize, Serialize};
use taskbell_commands::ops::Scope;
use taskbell_core::route::SessionKey;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::access::Caller;
use super::extract::{Body, Path};
use super::routes::Routes;
use crate::runtime::process::{process_handle, unblock};
use crate::runtime::wire::{Code, Problem};

pub fn add_to(routes: &mut Routes) {
    routes.add(Scope::ADMIN_ONLY, || routes!(track_process));
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TrackedProcess {
    /// A running process on the daemon's machine.
    pid: u32,
}

/// Another machine's pid would name some unrelated process here. A proxy's callers all seem to be local.
fn is_from_this_machine(peer: IpAddr, headers: &HeaderMap) -> bool {
    let is_proxied = ["forwarded", "x-forwarded-for", "x-real-ip"]
        .into_iter()
        .any(|name| headers.contains_key(name));
    peer.to_canonical().is_loopback() && !is_proxied
}

/// Have a process and its descendants stopped when the session's task ends, or the session closes
///
/// Accepted from loopback only.
#[utoipa::path(post, path = "/v1/sessions/{key}/processes", request_body = TrackedProcess,
    responses((status = OK, body = TrackedProcess, description = "The process is tracked")))]
async fn track_process(
    caller: Caller,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    Path(key): Path<SessionKey>,
    Body(TrackedProcess { pid }): Body<TrackedProcess>,
) -> Result<Json<TrackedProcess>, Problem> {
    if !is_from_this_machine(peer.ip(), &headers) {
        return Err(Problem::new(
            Code::Forbidden,
            "only a caller on the daemon's loopback may name a process",
        ));
    }
    caller
        .registry
        .sessions()
        .track(key, unblock(move || process_handle(pid)).await?)
        .await?;
    Ok(Json(TrackedProcess { pid }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_is_this_machine() {
        for (peer, is_local) in [
            ("127.0.0.1", true),
            ("::1", true),
            ("::ffff:127.0.0.1", true),
            ("192.0.2.7", false),
        ] {
            assert_eq!(
                is_from_this_machine(peer.parse().unwrap(), &HeaderMap::new()),
                is_local,
                "{peer}"
            );
        }
    }
}
