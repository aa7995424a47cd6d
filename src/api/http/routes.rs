//! How an operation becomes a route, and how any route gets its scopes and its entry in the OpenAPI document.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, on};
use axum::{Json, RequestExt};
use futures_util::future::BoxFuture;
use taskbell_commands::ops::openapi::{Described, Schemas, describe};
use taskbell_commands::ops::{Input, Method, Operation, Place, Scope, Server};
use taskbell_core::flow::FlowAction;
use taskbell_core::reach::TokenScope;
use utoipa::openapi::path::{self, Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::schema::SchemaType;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{
    Content, HttpMethod, ObjectBuilder, Paths, Ref, Required, ResponseBuilder, Type,
};
use utoipa::{OpenApi, PartialSchema, ToSchema};
use utoipa_axum::router::UtoipaMethodRouter;

use super::access::{Caller, Context, require_token, unauthorized};
use super::extract::{Body, Path, Query, json_in};
use crate::runtime::wire::{self, Code, Problem};

/// How soon a wait ends once its token has been revoked.
const RECHECK: Duration = Duration::from_secs(1);

/// The routes that need a token. None can be added without its scopes.
pub struct Routes {
    daemon: Arc<Context>,
    router: axum::Router<Arc<Context>>,
    entries: Vec<Entry>,
}

/// Makes a route's part of the OpenAPI document. That is large and seldom asked for, so it is not kept.
pub type Entry = Arc<dyn Fn() -> (Schemas, Paths) + Send + Sync>;

impl Routes {
    pub fn new(daemon: Arc<Context>) -> Self {
        Self {
            daemon,
            router: axum::Router::new(),
            entries: Vec::new(),
        }
    }

    pub fn into_parts(self) -> (axum::Router<Arc<Context>>, Vec<Entry>) {
        (self.router, self.entries)
    }

    /// For a route that is no operation, since it needs more than the ledger or does not speak JSON.
    pub fn add(
        &mut self,
        scopes: &'static [Scope],
        make: fn() -> UtoipaMethodRouter<Arc<Context>>,
    ) {
        let (_, paths, handler) = make();
        for route in paths.paths.keys() {
            self.guard(route, scopes, handler.clone());
        }
        self.entries.push(Arc::new(move || {
            let (schemas, paths, _) = make();
            (schemas, paths)
        }));
    }

    fn guard(
        &mut self,
        route: &str,
        scopes: &'static [Scope],
        handler: MethodRouter<Arc<Context>>,
    ) {
        let check = from_fn_with_state((Arc::clone(&self.daemon), Some(scopes)), require_token);
        let guarded = handler.route_layer(check);
        self.router = std::mem::take(&mut self.router).route(route, guarded);
    }
}

impl Server for Routes {
    fn serve<O: Operation<Input: Described, Answer: ToSchema>>(&mut self) {
        let (method, route) = O::SPEC.route;
        let (filter, method) = match method {
            Method::Get => (MethodFilter::GET, HttpMethod::Get),
            Method::Post => (MethodFilter::POST, HttpMethod::Post),
            Method::Put => (MethodFilter::PUT, HttpMethod::Put),
            Method::Delete => (MethodFilter::DELETE, HttpMethod::Delete),
        };
        self.guard(route, O::SPEC.scopes, routed(filter, read::<O>));
        self.entries.push(entry(route, method, describe::<O>));
    }
}

fn entry(
    route: &'static str,
    method: HttpMethod,
    describe: fn(&mut Schemas) -> path::Operation,
) -> Entry {
    Arc::new(move || {
        let (mut schemas, mut paths) = (Vec::new(), Paths::new());
        paths.add_path_operation(route, vec![method.clone()], describe(&mut schemas));
        (schemas, paths)
    })
}

/// An operation that has not begun, and the response that it will give.
type Run = BoxFuture<'static, taskbell_core::Result<Response>>;

/// What a request asks for. Only this much is compiled for each operation.
enum Call {
    Read(Run),
    Write(Run),
    Wait { patiently: Run, at_once: Run },
}

type ReadCall = for<'a> fn(&'a Caller, Request) -> BoxFuture<'a, Result<Call, Problem>>;

fn read<O: Operation>(
    caller: &Caller,
    mut request: Request,
) -> BoxFuture<'_, Result<Call, Problem>> {
    Box::pin(async move {
        let Path(path) = request.extract_parts::<Path<O::Path>>().await?;
        let input: O::Input = match O::Input::PLACE {
            Place::Nowhere => serde_json::from_value(().into()).map_err(Problem::malformed)?,
            Place::Query => Query::of(request.uri())?.0,
            Place::Body => Body::of(&json_in(request).await?)?.0,
        };
        Ok(match input.wait() {
            Some((_, at_once)) => Call::Wait {
                patiently: run::<O>(caller, path.clone(), input),
                at_once: run::<O>(caller, path, at_once),
            },
            None if O::SPEC.route.0 == Method::Get => Call::Read(run::<O>(caller, path, input)),
            None => Call::Write(run::<O>(caller, path, input)),
        })
    })
}

fn run<O: Operation>(caller: &Caller, path: O::Path, input: O::Input) -> Run {
    let (registry, is_admin) = (
        caller.registry.clone(),
        *caller.scope() == TokenScope::Admin,
    );
    Box::pin(async move {
        let mut answer = O::run(&registry, path, input).await?;
        if !is_admin {
            O::withhold(&mut answer);
        }
        let status = StatusCode::from_u16(O::status(&answer)).unwrap_or_default();
        Ok((status, Json(answer)).into_response())
    })
}

fn routed(filter: MethodFilter, read: ReadCall) -> MethodRouter<Arc<Context>> {
    on(filter, move |caller, request| handle(read, caller, request))
}

async fn handle(read: ReadCall, caller: Caller, request: Request) -> Result<Response, Problem> {
    Ok(match read(&caller, request).await? {
        Call::Read(run) => run.await?,
        Call::Write(run) => despite_hang_up(run).await?,
        Call::Wait { patiently, at_once } => match wait_for(&caller, patiently).await? {
            Some(response) => response,
            None => at_once.await?,
        },
    })
}

/// `None` if the daemon is shutting down.
async fn wait_for(caller: &Caller, run: Run) -> taskbell_core::Result<Option<Response>> {
    let mut run = pin!(caller.daemon.shutdown.run_until_cancelled(run));
    loop {
        let waited = tokio::time::timeout(RECHECK, &mut run).await;
        if !caller.is_still_admitted().await? {
            return Ok(Some(unauthorized()));
        }
        if let Ok(response) = waited {
            return response.transpose();
        }
    }
}

/// A handler is dropped when its client hangs up. A write must still run to its end, as a cancel must stop the work.
pub async fn despite_hang_up<T: Send + 'static>(
    work: impl Future<Output = taskbell_core::Result<T>> + Send + 'static,
) -> Result<T, Problem> {
    let joined = tokio::spawn(work).await;
    Ok(joined.map_err(|error| Problem::new(Code::Unavailable, error.to_string()))??)
}

/// Whether the daemon is up
#[utoipa::path(get, path = "/healthz", security(()), responses((status = OK, body = String, description = "`ok`")))]
pub async fn health() -> &'static str {
    "ok\n"
}

#[derive(OpenApi)]
#[openapi(info(title = "taskbell"), paths(health), security(("bearer" = [])), components(schemas(Problem, FlowAction)))]
struct Frame;

/// The OpenAPI document: these `entries`, and what it says of every route alike.
pub fn document(entries: &[Entry]) -> utoipa::openapi::OpenApi {
    let mut document = Frame::openapi();
    let components = document.components.get_or_insert_default();
    for (schemas, paths) in entries.iter().map(|entry| entry()) {
        components.schemas.extend(schemas);
        document.paths.merge(paths);
    }
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    components.add_security_scheme("bearer", bearer);
    // An optional field is exactly one of its type and null, so the type must not take null too.
    let not_null = [
        Type::Object,
        Type::Array,
        Type::String,
        Type::Number,
        Type::Boolean,
    ];
    let any = ObjectBuilder::new()
        .schema_type(SchemaType::from_iter(not_null))
        .description(Some("Any JSON of the caller's own"));
    components.schemas.insert("Json".into(), any.into());
    let refusal = ResponseBuilder::new()
        .description("Why the request was refused")
        .content(
            wire::MEDIA_TYPE,
            Content::new(Some(Ref::from_schema_name("Problem"))),
        )
        .build();
    for (route, path) in &mut document.paths.paths {
        let methods = [
            &mut path.get,
            &mut path.post,
            &mut path.put,
            &mut path.delete,
        ];
        for operation in methods.into_iter().flatten() {
            let answers = &mut operation.responses.responses;
            (answers.entry("default".into())).or_insert_with(|| refusal.clone().into());
            let own = operation.parameters.take().into_iter().flatten();
            let all = Vec::from_iter(parameters_in(route).map(Into::into).chain(own));
            operation.parameters = Some(all).filter(|all| !all.is_empty());
        }
    }
    document
}

/// What stands in the braces of a route, which the segment before each tells.
fn parameters_in(route: &str) -> impl Iterator<Item = Parameter> {
    let pairs = route.split('/').zip(route.split('/').skip(1));
    pairs.filter_map(|(before, segment)| {
        let name = segment.strip_prefix('{')?.strip_suffix('}')?;
        let description = match before {
            "tasks" => Some("A task id, a run id, a session key or a unique prefix of an id."),
            "files" => Some("The file's name, with no folder."),
            "questions" => Some("A question's id or the start of one, or a lookup of a task that has one open question."),
            "flows" => Some("A flow id, its owner's session key or a unique prefix of its id."),
            "jobs" => Some("The job's name."),
            "sessions" => Some("A session key, like `agent:main:telegram:group:-100123:topic:5`."),
            "agents" => Some("The agent"),
            "inbox" => Some("The event"),
            "accounts" => Some("The platform, by any name of lower-case letters, digits, - and _."),
            "{channel}" => Some("The account's name, like `default`."),
            "outbox" => Some("The message"),
            _ => None,
        };
        let schema = match name {
            "action" => Ref::from_schema_name(FlowAction::name()).into(),
            _ => String::schema(),
        };
        let parameter = ParameterBuilder::new()
            .name(name)
            .parameter_in(ParameterIn::Path)
            .required(Required::True);
        Some(parameter.description(description).schema(Some(schema)).build())
    })
}
