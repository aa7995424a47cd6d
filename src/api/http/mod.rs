//! The HTTP API. Each file of routes is a thin translation to [`Registry`], and describes itself for OpenAPI.

mod auth;
mod chat;
mod connections;
mod extract;
mod flows;
mod inbox;
mod listen;
mod notices;
mod openapi;
mod operator;
mod processes;
mod questions;
mod sessions;
mod tasks;

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use taskbell_core::Registry;
use taskbell_core::channel::CommandHandler;
use tokio_util::sync::CancellationToken;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::auth::Token;
pub use self::auth::ensure_token;
pub use self::listen::Listener;
use crate::runtime::wire::problem::{Code, Problem};

struct Context {
    registry: Registry,
    commands: Arc<dyn CommandHandler>,
    /// Ends the long polls.
    shutdown: CancellationToken,
}

type State = axum::extract::State<Arc<Context>>;
type Routes = OpenApiRouter<Arc<Context>>;
type Reply<T> = Result<axum::Json<T>, Problem>;

fn router(context: Context, token: Token) -> Router {
    let guarded = [
        tasks::routes,
        questions::routes,
        notices::routes,
        sessions::routes,
        processes::routes,
        inbox::routes,
        flows::routes,
        operator::routes,
        chat::routes,
    ];
    let (guarded, mut described) = guarded
        .into_iter()
        .fold(Routes::default(), |all, routes| all.merge(routes()))
        .split_for_parts();
    let (open, also_described) = Routes::default().routes(routes!(health)).split_for_parts();
    described.merge(also_described);
    // Kept as text, which is far smaller than the tree that it was made from.
    let document = openapi::completed(described)
        .to_json()
        .map(axum::body::Bytes::from)
        .map_err(|error| error.to_string());
    let document = async move || match document {
        Ok(json) => Ok(([(CONTENT_TYPE, "application/json")], json)),
        Err(fault) => Err(Problem::new(Code::Unavailable, fault)),
    };
    let wrong_method = async || {
        Problem::new(
            Code::WrongMethod,
            "this route takes another method; see the Allow header",
        )
    };
    guarded
        .route("/openapi.json", get(document))
        .method_not_allowed_fallback(wrong_method)
        .fallback(async || {
            Problem::new(
                Code::NoSuchRoute,
                "there is no such route; see /openapi.json",
            )
        })
        .layer(axum::middleware::from_fn_with_state(token, auth::require))
        .merge(open.method_not_allowed_fallback(wrong_method))
        .with_state(Arc::new(context))
}

/// Whether the daemon is up
#[utoipa::path(get, path = "/healthz", security(()), responses((status = OK, body = String, description = "`ok`")))]
async fn health() -> &'static str {
    "ok\n"
}

/// A handler is dropped when its client hangs up. A cancel that was committed must still go on to stop the work.
async fn despite_hang_up<T: Send + 'static>(
    work: impl Future<Output = taskbell_core::Result<T>> + Send + 'static,
) -> Result<T, Problem> {
    Ok(tokio::spawn(work)
        .await
        .map_err(|error| Problem::new(Code::Unavailable, error.to_string()))??)
}
