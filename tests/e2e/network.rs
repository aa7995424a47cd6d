//! Proxies and private CAs, for every kind of connection.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command};

use taskbell_loopback::{Intranet, Platform, Server};

use crate::support::{Api, Daemon, Home, Ran, account, eventually, on_every_platform};

on_every_platform!(
    everything_goes_through_an_http_proxy,
    everything_goes_through_a_socks_proxy,
    the_doctor_names_a_proxy_or_certificate_fault,
    loopback_is_reached_directly_and_its_ca_is_trusted,
);

const CREDENTIALS: &str = "ada:proxy-secret%40%2F1";
const TRUST: (&str, &str) = ("SSL_CERT_FILE", "roots/ca.pem");

/// A machine that trusts the intranet's CA if it is given [`TRUST`].
struct Office {
    intranet: Intranet,
    home: Home,
}

impl Office {
    fn new(intranet: Intranet, config: &str) -> Self {
        let home = Home::new(config);
        let private = std::fs::Permissions::from_mode(0o600);
        std::fs::set_permissions(home.path("config.toml"), private).unwrap();
        std::fs::create_dir(home.path("roots")).unwrap();
        std::fs::write(home.path(TRUST.1), &intranet.authority).unwrap();
        Self { intranet, home }
    }

    /// With an account whose API is at `origin`.
    fn on(server: &Server, origin: &str) -> Self {
        let direct = format!("http://{}", server.address());
        let config = account(server, "default", 0).replace(&direct, origin);
        Self::new(server.behind_intranet(), &config)
    }

    fn proxy(&self, scheme: &str) -> String {
        format!("{scheme}{CREDENTIALS}@{}", self.intranet.proxy)
    }

    fn command(&self, environment: &[(&str, &str)], args: &[&str]) -> Command {
        let mut command = self.home.command(args);
        command.envs(environment.iter().copied());
        command
    }

    fn run(&self, environment: &[(&str, &str)], args: &[&str]) -> Ran {
        let ran: Ran = self.command(environment, args).output().unwrap().into();
        assert!(!format!("{ran:?}").contains("-secret"), "{ran:?}");
        ran
    }

    /// The doctor's fault about `subject`, with its remedy, or nothing.
    fn fault(&self, environment: &[(&str, &str)], subject: &str) -> String {
        let report = self.run(environment, &["doctor"]).stdout;
        assert!(report.contains(subject), "{report}");
        let is_fault = |line: &&str| line.starts_with("FAULT") && line.contains(subject);
        let found = report.lines().skip_while(|line| !is_fault(line));
        found.take(2).collect()
    }

    /// A notice without the daemon; then with it a command, a button, and a reply that only the asker sees.
    async fn converse(&self, server: &Server, environment: &[(&str, &str)]) {
        let (dm, group) = (server.dm(0), server.group(0));
        let sent = self.run(environment, &["send", "--to", &dm.target(), "from afar"]);
        assert_eq!(sent.code, Some(0), "{sent:?}");
        server.wait_for_text(&dm, "from afar").await;

        let daemon = Daemon::start(self.command(environment, &["serve", "--log", "trace"]));
        let flags = ["--to", &group.target(), "--notify", "state_changes"];
        self.home.create("payroll", &flags);
        server.act(server.wait_for_text(&group, "payroll").await.press("Stop"));
        server.wait_for_text(&group, "🛑 payroll").await;
        server.act(group.command("show ffff"));
        server.wait_for_text(&group, "no task matches").await;
        assert_eq!(self.fault(environment, server.platform().name()), "");
        assert!(!daemon.log().contains("-secret"), "{}", daemon.log());
    }
}

async fn through_our_proxy(server: &Server, variable: &str, scheme: &str, trust: (&str, &str)) {
    let office = Office::on(server, "https://chat.test");
    office
        .converse(server, &[(variable, &office.proxy(scheme)), trust])
        .await;
    let hosts = office.intranet.asked_for();
    assert!(
        hosts.iter().all(|host| host.ends_with(".test")),
        "{hosts:?}"
    );
    assert_eq!(
        hosts.iter().any(|host| host == Intranet::SOCKET_HOST),
        server.platform().has_sockets()
    );
}

async fn everything_goes_through_an_http_proxy(server: Server) {
    through_our_proxy(&server, "HTTPS_PROXY", "http://", TRUST).await;
}

async fn everything_goes_through_a_socks_proxy(server: Server) {
    through_our_proxy(&server, "all_proxy", "socks5://", ("SSL_CERT_DIR", "roots")).await;
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
}

#[tokio::test]
#[ignore = "needs the Python package pproxy; .ci/proxies.sh installs it and runs this"]
async fn everything_goes_through_an_independent_proxy() {
    for platform in Platform::ALL {
        for scheme in ["http", "socks5"] {
            let server = Server::start(platform);
            let (office, address) = (Office::on(&server, "https://chat.test"), free_address());
            // Whatever it is asked for, it connects to the TLS front.
            let mut pproxy = Command::new(std::env::var_os("PPROXY").expect("set PPROXY"));
            pproxy.args([
                "--auth",
                "0",
                "-l",
                &format!("{scheme}://{address}#ada:proxy-secret"),
            ]);
            pproxy.args(["-r", &format!("tunnel://{}", office.intranet.front)]);
            let _pproxy = Running(pproxy.spawn().unwrap());
            eventually("the proxy", || TcpStream::connect(address).ok());
            let proxy = |password| format!("{scheme}://ada:{password}@{address}");
            let fault = office.fault(
                &[("ALL_PROXY", &proxy("wrong-secret")), TRUST],
                platform.name(),
            );
            assert!(fault.contains("the proxy"), "{fault}");
            office
                .converse(&server, &[("ALL_PROXY", &proxy("proxy-secret")), TRUST])
                .await;
        }
    }
}

async fn the_doctor_names_a_proxy_or_certificate_fault(server: Server) {
    let office = Office::on(&server, "https://chat.test");
    let (proxy, address) = (office.proxy("http://"), office.intranet.proxy);
    let assert_fault = |proxy: &str, roots: &str, words: &[&str]| {
        let environment = [("https_proxy", proxy), (TRUST.0, roots)];
        let fault = office.fault(&environment, server.platform().name());
        assert!(
            words.iter().all(|word| fault.contains(word)),
            "{words:?}: {fault}"
        );
    };
    let its_fault = [
        "the proxy 127.0.0.1:",
        "fix: check the proxy",
        "https_proxy",
    ];
    for scheme in ["http", "socks5h"] {
        assert_fault(
            &format!("{scheme}://ada:wrong-secret@{address}"),
            TRUST.1,
            &its_fault,
        );
    }
    // Bound but not listening: the port is ours, and refuses.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    assert_fault(
        &closed.local_addr().unwrap().to_string(),
        TRUST.1,
        &its_fault,
    );
    for unusable in [
        format!("ftp://{address}"),
        format!("http://ada:1#a-secret@{address}"),
    ] {
        assert_fault(
            &unusable,
            TRUST.1,
            &["https_proxy is not the address of a proxy"],
        );
    }
    assert_fault(
        &proxy,
        "gone.pem",
        &[
            "certificate is not trusted",
            "gone.pem",
            "fix: if a private CA",
        ],
    );
    assert_fault(
        &proxy,
        "config.toml",
        &["certificate is not trusted", "no PEM certificate"],
    );
    assert!(server.calls().is_empty());
    if server.platform().has_sockets() {
        office.intranet.block(Intranet::SOCKET_HOST);
        assert_fault(&proxy, TRUST.1, &["the socket", "the proxy"]);
    }
}

async fn loopback_is_reached_directly_and_its_ca_is_trusted(server: Server) {
    let intranet = Intranet::around(server.address());
    server.move_sockets_to(format!("wss://{}", intranet.front));
    let (plain, secure) = (
        format!("http://{}", server.address()),
        format!("https://{}", intranet.front),
    );
    let office = Office::new(
        intranet,
        &account(&server, "default", 0).replace(&plain, &secure),
    );
    office
        .converse(&server, &[("ALL_PROXY", &office.proxy("http://")), TRUST])
        .await;
    assert_eq!(office.intranet.asked_for(), [""; 0]);
}

#[test]
fn the_variables_are_read_as_people_write_them() {
    let server = Server::start(Platform::Telegram);
    // DNS cannot carry a label this long, so going direct fails before anything leaves this machine.
    let host = format!("{}.chat.test", "x".repeat(64));
    let office = Office::on(&server, &format!("http://{host}"));
    let (bare, socks) = (office.proxy(""), office.proxy("SOCKS://") + "/\n");
    let exempting = |list| vec![("HTTP_PROXY", bare.as_str()), ("no_proxy", list)];
    for (environment, is_proxied) in [
        (vec![("HTTP_PROXY", ""), ("http_proxy", &bare)], true),
        (vec![("ALL_PROXY", &socks)], true),
        (vec![("HTTPS_PROXY", &bare)], false),
        (
            vec![("HTTP_PROXY", &bare), ("REQUEST_METHOD", "GET")],
            false,
        ),
        (vec![("ALL_PROXY", &socks), ("NO_PROXY", &host)], false),
        (exempting("hat.test,chat.test:8080,10.0.0.0/8,"), true),
        (exempting("other.test, .CHAT.test"), false),
        (exempting("other.test *.chat.test"), false),
        (exempting("chat.test:80"), false),
        (exempting("*"), false),
    ] {
        let before = office.intranet.asked_for().len();
        let fault = office.fault(&environment, "telegram");
        assert_eq!(
            (fault.is_empty(), office.intranet.asked_for().len() > before),
            (is_proxied, is_proxied),
            "{environment:?}: {fault}"
        );
    }
}

#[test]
fn a_remote_ledger_is_reached_through_the_proxy_unless_it_is_on_this_machine() {
    let hub = Home::new("");
    let _daemon = hub.serve();
    let api = Api::of(&hub);
    let address: SocketAddr = api.url.trim_start_matches("http://").parse().unwrap();
    let office = Office::new(Intranet::around(address), "");
    let (proxy, by_name) = (
        office.proxy("http://"),
        format!("http://localhost:{}", address.port()),
    );
    let environment = |url| {
        [
            ("TASKBELL_URL", url),
            ("TASKBELL_API_TOKEN", api.token.as_str()),
            ("ALL_PROXY", &proxy),
            TRUST,
        ]
    };
    for (url, is_proxied) in [
        (api.url.as_str(), false),
        (&by_name, false),
        ("https://chat.test", true),
    ] {
        let ran = office.run(&environment(url), &["tasks", "create", "--task", url]);
        assert_eq!(hub.show(ran.stdout.trim())["task"], url, "{ran:?}");
        assert_eq!(!office.intranet.asked_for().is_empty(), is_proxied);
    }
    let fault = office.fault(&environment("https://chat.test")[..3], "remote");
    assert!(fault.contains("certificate is not trusted"), "{fault}");
}

#[tokio::test]
async fn a_wake_goes_through_the_proxy_unless_it_is_on_this_machine() {
    for is_proxied in [false, true] {
        // Any server will do: it records what it does not understand.
        let agent = Server::start(Platform::Slack);
        let origin = if is_proxied {
            "https://chat.test".into()
        } else {
            format!("http://{}", agent.address())
        };
        let config = format!(
            "[agents.main]\nwake = {{ url = \"{origin}/api/wake\", secret = \"whsec_a2V5\" }}"
        );
        let office = Office::new(agent.behind_intranet(), &config);
        let environment = [("ALL_PROXY", &*office.proxy("http://")), TRUST];
        let _daemon = Daemon::start(office.command(&environment, &["serve"]));
        let flags = ["--runtime", "subagent", "--session", "agent:main:main"];
        office
            .home
            .succeed(&office.home.create("survey", &flags), "notes");
        agent.wait_for_calls(1, |call| call.method == "wake").await;
        assert_eq!(!office.intranet.asked_for().is_empty(), is_proxied);
    }
}
