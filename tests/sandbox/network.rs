//! The proxy, and the ports that are passed in. No name resolves here, so a public host is one behind the person's proxy.

use crate::mocks::Mock;
use crate::stage::{Stage, assert_has, python};
use crate::support::*;

/// Defines `connect()`, and `ask(request)`, which gives all that the proxy answers.
const CLIENT: &str = r#"
import os, socket
def connect():
    return socket.create_connection(("127.0.0.1", int(os.environ["HTTPS_PROXY"].rsplit(":", 1)[1])))
def ask(request):
    client = connect()
    client.sendall(request.replace("\n", "\r\n").encode())
    return client.makefile().read()
def status(request):
    try:
        return ask(request).split()[1]
    except ConnectionError:
        return "closed"
"#;

fn with_client(program: &str) -> String {
    python(&format!("{CLIENT}{program}"))
}

fn fetch(url: &str) -> String {
    python(&format!("import urllib.request; print(urllib.request.urlopen({url:?}).read().decode())"))
}

fn behind_own_proxy(sandbox: &str, lane: &str) -> (Stage, Mock) {
    let (mut stage, own_proxy) = (Stage::with_lane_keys(sandbox, lane), Mock::start());
    let url = format!("http://ada:p%40ss@127.0.0.1:{}", own_proxy.port);
    stage.variables.extend([("HTTP_PROXY", url.clone()), ("https_proxy", url)]);
    (stage, own_proxy)
}

#[test]
fn a_change_reaches_only_the_hosts_that_the_target_does() {
    let setup = format!("setup = {}", json!(fetch("http://registry.example.test/package")));
    let (stage, own_proxy) = behind_own_proxy("", &setup);
    let script =
        format!("{}\n{}", fetch("http://registry.example.test/another"), fetch("http://elsewhere.example.test/"));
    let said = stage.run_on_change("leaky", &script, &["--sandbox"]);
    assert_has(&said, "served");
    assert_has(
        &said,
        r#"the sandbox refused elsewhere.example.test; the person can allow that with `hosts = ["elsewhere.example.test"]`"#,
    );
    assert_has(&own_proxy.heard(), "GET http://registry.example.test:80/another HTTP/1.1");
    assert!(!own_proxy.heard().contains("elsewhere"));
}

#[test]
fn the_worker_hears_which_host_was_refused() {
    let stage = Stage::new("");
    let check = format!("test ! -e change || {}", fetch("http://docs.example.test/"));
    stage.add("docs", &["--sandbox", "--check", &check, "--rounds", "1"]);
    stage.await_stuck("docs");
    assert_has(&stage.heard_by("docs")[1], "the sandbox refused docs.example.test");
}

#[test]
fn a_tunnel_goes_through_the_persons_proxy_with_its_login() {
    let (stage, own_proxy) = behind_own_proxy("hosts = ['*.example.test']", "");
    let program = r#"print(ask("CONNECT a.example.test:443 HTTP/1.1\n\nGET /inner HTTP/1.1\n\n"), os.environ)"#;
    let said = stage.run_on_change("tunnel", &with_client(program), &["--sandbox"]);
    assert_has(&said, "served");
    assert!(!said.contains("ada:"), "{said}");
    assert_has(
        &own_proxy.heard(),
        "Host: a.example.test:443\r\nProxy-Authorization: Basic YWRhOnBAc3M=\r\n\r\nGET /inner",
    );
}

#[test]
fn no_second_request_follows_an_allowed_one_to_the_persons_proxy() {
    let (stage, own_proxy) = behind_own_proxy("hosts = ['good.test']", "");
    let program = r#"
second = "GET http://bad.test/ HTTP/1.1\n\n"
print(status("POST http://good.test/ HTTP/1.1\nHost: bad.test\nContent-Length: 4\n\nbody" + second))
print("chunked", status("POST http://good.test/ HTTP/1.1\nTransfer-Encoding: chunked\n\n"))
print("twice", status("POST http://good.test/ HTTP/1.1\nContent-Length: 0\nContent-Length: 9\n\n"))"#;
    let said = stage.run_on_change("smuggler", &with_client(program), &["--sandbox"]);
    assert_has(&said, "chunked 411\ntwice 400");
    eventually("the body has come", || own_proxy.heard().ends_with("Content-Length: 4\r\n\r\nbody").then_some(()));
    assert!(!own_proxy.heard().contains("bad.test"));
}

#[test]
fn a_local_server_is_reached_through_the_proxy_only_if_its_host_is_listed() {
    let server = Mock::start();
    let request =
        with_client(&format!(r#"print("status", status("GET http://127.0.0.1:{}/a?b HTTP/1.1\n\n"))"#, server.port));
    // The target's own check may reach any public host, and this one is not.
    let stage = Stage::with_lane_keys("", &format!("check = {}", json!(format!("{request}; exit 1"))));
    stage.add("unlisted", &["--sandbox"]);
    assert_has(text(&stage.await_stuck("unlisted")["message"]), "in the sandbox: the sandbox refused 127.0.0.1");
    assert_eq!(server.heard(), "");

    assert_has(&Stage::new("hosts = ['127.0.0.1']").run_on_change("listed", &request, &["--sandbox"]), "status 200");
    assert_has(&server.heard(), "GET /a?b HTTP/1.1");
}

#[test]
fn a_listed_port_is_passed_in_and_every_other_port_is_free() {
    let (listed, unlisted) = (Mock::start(), Mock::start());
    let listen =
        python(&format!("import socket; socket.create_server(('127.0.0.1', {})); print('listening')", unlisted.port));
    let script = format!("{}\n{listen}", fetch(&format!("http://localhost:{}/", listed.port)));
    let said = Stage::new(&format!("ports = [{}]", listed.port)).run_on_change("ports", &script, &["--sandbox"]);
    assert_eq!(said, "served\nlistening");
}

#[test]
fn the_proxy_bounds_heads_and_connections_and_a_stalled_client_holds_up_nobody() {
    let server = Mock::start();
    let program = format!(
        r#"
good = "GET http://127.0.0.1:{}/ HTTP/1.1\n"
print("long", status(good + "A: " + "a" * 70000 + "\n\n") in ("400", "closed"))
print("many", status(good + "A: a\n" * 200 + "\n"))
print("malformed", status("CONNECT a@127.0.0.1:1 HTTP/1.1\n\n"), status("GET / HTTP/1.1\n\n"), status("\x16\x03\n\n"))
stalled = [connect() for _ in range(200)]
for client in stalled:
    client.sendall(b"GET http://")
print("beside stalled", status(good + "\n"))
stalled += [connect() for _ in range(60)]
print("crowded", stalled[-1].recv(100).split()[1].decode())"#,
        server.port
    );
    let said = Stage::new("hosts = ['127.0.0.1']").run_on_change("flood", &with_client(&program), &["--sandbox"]);
    assert_eq!(said, "long True\nmany 400\nmalformed 400 400 400\nbeside stalled 200\ncrowded 503");
}
