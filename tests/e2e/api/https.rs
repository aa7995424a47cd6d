//! Serving HTTPS.

use std::io::Write;

use crate::support::{Home, Ran};

const CONFIG: &str =
    "[server]\nlisten = \"127.0.0.1:0\"\ntls_cert = \"cert.pem\"\ntls_key = \"key.pem\"";

/// A certificate and its key.
fn certified() -> [String; 2] {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    [made.cert.pem(), made.signing_key.serialize_pem()]
}

fn with_files(cert: &str, key: &str) -> Home {
    let home = Home::new(CONFIG);
    std::fs::write(home.path("cert.pem"), cert).unwrap();
    std::fs::write(home.path("key.pem"), key).unwrap();
    home
}

#[tokio::test]
async fn a_worker_that_trusts_the_certificate_gets_through_and_the_cookie_is_secure() {
    let [cert, key] = certified();
    let home = with_files(&format!("\u{feff}{}", cert.replace('\n', "\r\n")), &key);
    let _daemon = home.serve();
    let url = home.read("state/api-url").trim().to_owned();
    let mut stalled = std::net::TcpStream::connect(url.strip_prefix("https://").unwrap()).unwrap();
    stalled.write_all(&[22, 3]).unwrap();

    let worker = Home::new(&format!(
        "[remote]\nurl = \"{url}\"\ntoken = \"{}\"",
        home.ok(&["token", "create", "w", "--scope", "worker"])
    ));
    worker
        .run(&["tasks", "list"])
        .assert_refused(1, "certificate");
    std::fs::write(worker.path("ca.pem"), &cert).unwrap();
    let mut create = worker.command(&["tasks", "create", "--task", "over TLS"]);
    assert!(
        create
            .env("SSL_CERT_FILE", worker.path("ca.pem"))
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(home.ok(&["tasks", "list"]).contains("over TLS"));
    for (wrong, advice) in [
        (url.replace("127.0.0.1", "localhost"), "names this host"),
        (url.replace("https", "http"), "speaks http"),
    ] {
        let mut list = worker.command(&["tasks", "list"]);
        list.env("SSL_CERT_FILE", worker.path("ca.pem"));
        list.envs([
            ("TASKBELL_URL", &*wrong),
            ("TASKBELL_API_TOKEN", "any-token"),
        ]);
        Ran::from(list.output().unwrap()).assert_refused(1, advice);
    }

    let browser = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none());
    let browser = browser
        .add_root_certificate(reqwest::Certificate::from_pem(cert.as_bytes()).unwrap())
        .build()
        .unwrap();
    let answer = browser.get(home.ok(&["web"])).send().await.unwrap();
    assert!(
        answer.headers()["set-cookie"]
            .to_str()
            .unwrap()
            .contains("; Secure")
    );
}

#[test]
fn a_certificate_that_cannot_be_used_stops_the_daemon_with_the_cause() {
    let ([cert, key], [_, another_key]) = (certified(), certified());
    for (home, cause) in [
        (Home::new(CONFIG), "cannot read tls_cert"),
        (Home::new(CONFIG.rsplit_once('\n').unwrap().0), "needs both"),
        (with_files(&key, &cert), "holds no certificate"),
        (with_files(&cert, &cert), "holds no private key"),
        (with_files(&cert, &another_key), "cannot be used together"),
    ] {
        home.run(&["serve"]).assert_refused(1, cause);
        let examined = home.run(&["doctor"]);
        assert!(examined.stdout.contains(cause), "{examined:?}");
    }
}
