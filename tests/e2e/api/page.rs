//! Who is let in to the page, and which tasks it picks. How it looks and acts is tested by `tests/browser`.

use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::json;
use taskbell_loopback::{Fault, Platform, Server};

use super::{start, worker_of};
use crate::support::{Api, Home, eventually};

fn browser() -> Client {
    Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap()
}

fn header<'a>(response: &'a Response, name: &str) -> &'a str {
    response.headers()[name].to_str().unwrap()
}

/// Makes requests with the cookie and the key that `link` gives.
async fn signed_in(api: &Api, link: &str) -> impl Fn(Method, &str) -> RequestBuilder + use<> {
    let answer = browser().get(link).send().await.unwrap();
    let (cookie, attributes) = header(&answer, "set-cookie").split_once(';').unwrap();
    assert!(
        attributes.contains("HttpOnly; SameSite=Lax"),
        "{attributes}"
    );
    let root = header(&answer, "location").trim_end_matches('/');
    let (cookie, url) = (cookie.to_owned(), format!("{}{root}", api.url));
    move |method, path| {
        browser()
            .request(method, format!("{url}{path}"))
            .header("cookie", format!("other=é; {cookie}").into_bytes())
    }
}

async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn nothing_is_shown_without_the_cookie_which_opens_only_the_page() {
    let home = Home::new("");
    home.run(&["web"]).assert_refused(1, "taskbell serve");
    let (_daemon, api) = start(&home);
    let id = home.create("private", &["--job", "private"]);
    let link = worker_of(&home, "").0.ok(&["web"]);
    let link = format!(
        "{}/sign-in{}",
        api.url,
        link.split_once("/sign-in").unwrap().1
    );
    assert_eq!(status(browser().head(&link)).await, 200);
    let page = signed_in(&api, &link).await;
    assert_eq!(status(browser().get(&link)).await, 401);

    for path in [
        "/",
        "/timeline?q=priv",
        "/jobs",
        "/job?name=private",
        &format!("/tasks/{id}"),
    ] {
        let shown = page(Method::GET, path).send().await.unwrap();
        assert!(
            header(&shown, "content-security-policy")
                .starts_with("default-src 'none'; script-src 'self';")
        );
        assert!(shown.text().await.unwrap().contains("private"), "{path}");
        let refused = api.request(Method::GET, path).send().await.unwrap();
        assert!(
            refused.status() == 401 && !refused.text().await.unwrap().contains("private"),
            "{path}"
        );
    }
    for path in ["/live", "/tasks/private/log", "/tasks/private/files/a"] {
        assert_eq!(status(api.anonymous(Method::GET, path)).await, 401);
    }
    for (path, expected) in [
        ("/v1/tasks", 404),
        ("/act", 405),
        ("/tasks/private/files/none", 404),
        ("/job", 400),
        ("/needs?list=odd", 400),
        ("/timeline?from=soon", 400),
        ("/timeline?from=0001-01-01&to=9999-12-01", 200),
        ("/tasks/none", 404),
        ("/timeline?status=odd", 400),
        ("/timeline?span=99999999999d", 200),
    ] {
        let answer = page(Method::GET, path).send().await.unwrap();
        assert_eq!(answer.status(), expected, "{path}");
        assert!(
            header(&answer, "content-type").starts_with("text/html"),
            "{path}"
        );
    }

    // Neither half of the secret is of use without the other, and the API takes neither.
    let whole = page(Method::GET, "/").build().unwrap();
    assert_eq!(status(browser().get(whole.url().clone())).await, 401);
    for path in ["/", "/v1/tasks", &format!("/b/{}/", "0".repeat(32))] {
        let with_cookie = api
            .anonymous(Method::GET, path)
            .headers(whole.headers().clone());
        assert_eq!(status(with_cookie).await, 401, "{path}");
    }

    let browsers = home.json(&["token", "list"]);
    home.ok(&[
        "token",
        "revoke",
        browsers["tokens"][0]["name"].as_str().unwrap(),
    ]);
    assert_eq!(status(page(Method::GET, "/")).await, 401);
}

#[tokio::test]
async fn an_action_is_taken_only_from_the_page_itself() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    let (id, page) = (
        home.create("deploy", &[]),
        signed_in(&api, &home.ok(&["web"])).await,
    );
    let cancel = || page(Method::POST, "/act").form(&json!({ "do": "cancel", "id": id }));
    for foreign in [
        cancel(),
        cancel().header("origin", "null"),
        cancel().header("origin", "http://127.0.0.1:1"),
        cancel()
            .header("origin", &api.url)
            .header("sec-fetch-site", "same-site"),
    ] {
        assert_eq!(status(foreign).await, 403);
    }
    assert_eq!(home.show(&id)["status"], "running");

    let search = page(Method::GET, "/timeline?q=deploy").build().unwrap();
    let own = cancel()
        .header("origin", &api.url)
        .header("referer", search.url().as_str());
    assert_eq!(
        header(&own.send().await.unwrap(), "location"),
        format!("{}?q=deploy", search.url().path())
    );
    assert_eq!(home.show(&id)["status"], "cancelled");
    assert_eq!(status(cancel().header("origin", &api.url)).await, 409);
}

#[tokio::test]
async fn the_evidence_is_marked_in_the_log() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    let script = "echo begin; echo 'error: no <b>'; echo end; exit 1";
    home.run(&["run", "--job", "build", "--", "sh", "-c", script]);
    let page = signed_in(&api, &home.ok(&["web"])).await;
    let answer = page(Method::GET, "/tasks/build").send().await.unwrap();
    let text = answer.text().await.unwrap();
    let log = "<pre>begin\n<mark>error: no &#60;b&#62;</mark>\nend</pre>";
    assert!(text.contains(log), "{text}");
}

#[tokio::test]
async fn a_log_is_redacted_and_plain_text() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    home.ok(&[
        "run", "--job", "leaky", "--", "echo", "<script>", &api.token,
    ]);
    let page = signed_in(&api, &home.ok(&["web"])).await;
    for (path, media_type, shown) in [
        ("/tasks/leaky", "text/html", "&#60;script&#62; [redacted]"),
        ("/tasks/leaky/log", "text/plain", "<script> [redacted]"),
    ] {
        let answer = page(Method::GET, path).send().await.unwrap();
        assert!(
            header(&answer, "content-type").starts_with(media_type)
                && header(&answer, "x-content-type-options") == "nosniff"
        );
        let text = answer.text().await.unwrap();
        assert!(text.contains(shown) && !text.contains(&api.token), "{text}");
    }
}

#[tokio::test]
async fn a_log_says_where_it_was_cut() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    for (job, bytes) in [("short", 100), ("long", 100_000), ("huge", 10_500_000)] {
        let script = format!("head -c {bytes} /dev/zero | tr '\\0' . | fold -w 999");
        home.ok(&["run", "--job", job, "--", "sh", "-c", &script]);
    }
    let reported = api.create(json!({ "sourceId": "reported" })).await;
    let end = json!({ "status": "failed", "logTail": "a line\n".repeat(2000) });
    api.post(&format!("{reported}/finish"), end).await.ok();
    let page = signed_in(&api, &home.ok(&["web"])).await;
    for (path, has_more, is_cut) in [
        ("/tasks/short", false, false),
        ("/tasks/long", true, false),
        ("/tasks/long/log", false, false),
        ("/tasks/huge", true, true),
        ("/tasks/reported", true, true),
        ("/tasks/reported/log", false, true),
    ] {
        let answer = page(Method::GET, path).send().await.unwrap();
        let text = answer.error_for_status().unwrap().text().await.unwrap();
        let said = ["its end is shown here", "its start is not kept"].map(|it| text.contains(it));
        assert_eq!(said, [has_more, is_cut], "{path}");
    }
}

#[tokio::test]
async fn long_work_that_has_just_ended_is_shown_however_much_began_after_it() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    let long_ago = json!({ "task": "overnight", "createdAt": 1_000_000 });
    let overnight = api.create(long_ago).await;
    for _ in 0..210 {
        let old = api.create(json!({ "createdAt": 2_000_000 })).await;
        let end = json!({ "status": "succeeded", "endedAt": 2_000_001 });
        api.post(&format!("{old}/finish"), end).await.ok();
    }
    api.succeed(&overnight, "trained").await;
    let page = signed_in(&api, &home.ok(&["web"])).await;
    for path in [
        "/",
        "/timeline?span=1h",
        "/timeline?span=2h&status=succeeded",
    ] {
        let shown = page(Method::GET, path).send().await.unwrap();
        assert!(shown.text().await.unwrap().contains("overnight"), "{path}");
    }
}

#[tokio::test]
async fn an_end_that_is_recorded_late_takes_its_place_in_time() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    for (task, at) in [("second", 3_000_000), ("first", 2_000_000)] {
        let task = api
            .create(json!({ "task": task, "createdAt": 1_000_000 }))
            .await;
        let end = json!({ "status": "succeeded", "endedAt": at });
        api.post(&format!("{task}/finish"), end).await.ok();
    }
    let page = signed_in(&api, &home.ok(&["web"])).await;
    let shown = page(Method::GET, "/").send().await.unwrap();
    let shown = shown.text().await.unwrap();
    assert!(shown.find(">second<").unwrap() < shown.find(">first<").unwrap());
}

#[tokio::test]
async fn failures_that_do_not_fit_are_counted_and_linked_to() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    for nth in 0..7 {
        let task = api.create(json!({ "task": format!("step {nth}") })).await;
        let end = json!({ "status": "timed_out" });
        api.post(&format!("{task}/finish"), end).await.ok();
    }
    let page = signed_in(&api, &home.ok(&["web"])).await;
    let shown = page(Method::GET, "/").send().await.unwrap();
    let shown = shown.text().await.unwrap();
    assert!(
        shown.contains("(7) Now") && shown.contains("All 7 failures"),
        "{shown}"
    );
}

#[tokio::test]
async fn a_held_notice_shows_its_present_obstacle_after_its_earlier_ones() {
    let server = Server::start(Platform::Telegram);
    server.inject(Fault::ChatNotFound.always());
    let home = Home::on(&server, "");
    let (_daemon, api) = start(&home);
    let id = home.create("report", &["--to", &server.dm(0).target()]);
    home.succeed(&id, "done");
    home.wait_until(&id, "deliveryStatus", "failed");
    let elsewhere = json!({ "to": "slack:channel:C0123" });
    api.post(&format!("/v1/tasks/{id}/retry"), elsewhere)
        .await
        .ok();
    eventually("the hold", || {
        let held = home.show(&id)["deliveries"][0].clone();
        (held["state"] == "held" && held["lastError"].as_str()?.contains("slack")).then_some(())
    });
    let page = signed_in(&api, &home.ok(&["web"])).await;
    let shown = page(Method::GET, &format!("/tasks/{id}"))
        .send()
        .await
        .unwrap();
    let shown = shown.text().await.unwrap();
    assert!(
        shown.contains("chat not found") && shown.contains("no working account"),
        "{shown}"
    );
}
