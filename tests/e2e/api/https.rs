//! Serving HTTPS.

use std::io::Write;
use std::time::{Duration, SystemTime};

use crate::support::{Home, Ran, eventually};

const CONFIG: &str =
    "[server]\nlisten = \"127.0.0.1:0\"\ntls_cert = \"cert.pem\"\ntls_key = \"key.pem\"";

/// A certificate and its key.
fn certified() -> [String; 2] {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    [made.cert.pem(), made.signing_key.serialize_pem()]
}

/// The same, which expires this many days from now.
fn expiring(days: i32) -> [String; 2] {
    let key = rcgen::KeyPair::generate().unwrap();
    let mut params = rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap();
    let (now, time) = (
        SystemTime::now(),
        Duration::from_hours(24) * days.unsigned_abs(),
    );
    params.not_after = if days < 0 { now - time } else { now + time }.into();
    [params.self_signed(&key).unwrap().pem(), key.serialize_pem()]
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

#[tokio::test]
async fn a_certificate_near_its_end_is_warned_of_and_its_renewal_is_taken_up() {
    let ([old, old_key], [new, new_key]) = (expiring(3), expiring(90));
    let home = with_files(&old, &old_key);
    let _daemon = home.serve();
    let serves = async |cert: &str| {
        let trusted = reqwest::Certificate::from_pem(cert.as_bytes()).unwrap();
        let client = reqwest::Client::builder()
            .no_proxy()
            .add_root_certificate(trusted);
        let health = format!("{}/healthz", home.read("state/api-url").trim());
        client.build().unwrap().get(health).send().await.is_ok()
    };
    let findings = || home.json(&["tasks", "audit"])["findings"].clone();
    let found = &findings()[0];
    assert!(found["code"] == "certificate_expiring" && found["severity"] == "warn");
    let warning = "warn   config: the certificate for HTTPS expires in 2d";
    assert!(home.run(&["doctor"]).stdout.contains(warning));

    std::fs::write(home.path("cert.pem"), &new).unwrap();
    assert!(serves(&old).await, "half a renewal changes nothing");
    std::fs::write(home.path("key.pem"), &new_key).unwrap();
    assert!(serves(&new).await && !serves(&old).await);
    eventually("the audit to clear", || {
        findings()[0].is_null().then_some(())
    });
    assert!(!home.run(&["doctor"]).stdout.contains("certificate"));
}

#[test]
fn an_expired_certificate_is_a_fault_until_the_daemon_no_longer_serves_it() {
    let [cert, key] = expiring(-2);
    let home = with_files(&cert, &key);
    let daemon = home.serve();
    let fault = "FAULT  config: the certificate for HTTPS expired 2d";
    assert!(home.run(&["doctor"]).stdout.contains(fault));
    assert_eq!(home.run(&["tasks", "audit", "--check"]).code, Some(1));
    daemon.stop();
    home.configure("");
    let _daemon = home.serve();
    home.ok(&["tasks", "audit", "--check"]);
}
