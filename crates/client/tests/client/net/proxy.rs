//! Proxies, each a mock that takes any name to one port on loopback.

use circlegame_client::{Client, Error, Unavailable};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use super::mock::{Mock, ask};
use crate::fixtures::{policy, version};

/// Expects each request, gives its reply, and then joins the client to the server.
async fn proxy(script: &'static [(&[u8], &[u8])], server: &Mock) -> (String, JoinHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, port) = (listener.local_addr().unwrap().to_string(), server.port);
    let task = tokio::spawn(async move {
        let (mut client, _) = listener.accept().await.unwrap();
        for (expected, reply) in script {
            let mut request = vec![0; expected.len()];
            client.read_exact(&mut request).await.unwrap();
            assert_eq!(request.escape_ascii().to_string(), expected.escape_ascii().to_string());
            client.write_all(reply).await.unwrap();
        }
        let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        copy_bidirectional(&mut client, &mut server).await.ok();
    });
    (address, task)
}

#[tokio::test]
async fn the_proxy_gets_the_name_and_the_credentials() {
    const SOCKS: &[(&[u8], &[u8])] = &[
        (b"\x05\x01\x02", b"\x05\x02"),
        (b"\x01\x02me\x03a:b", b"\x01\x00"),
        (b"\x05\x01\x00\x03\x09a.invalid\x00\x50", b"\x05\x00\x00\x01\0\0\0\0\0\0"),
    ];
    const HTTP: &[(&[u8], &[u8])] = &[(
        b"CONNECT a.invalid:80 HTTP/1.1\r\nHost: a.invalid:80\r\n\
          Proxy-Authorization: Basic bWU6YTpi\r\n\r\n",
        b"HTTP/1.1 200 OK\r\n\r\n",
    )];
    let mock = Mock::start(version(1)).await;
    for (scheme, script) in [("socks5", SOCKS), ("socks5h", SOCKS), ("http", HTTP)] {
        let (address, task) = proxy(script, &mock).await;
        let builder = Client::builder("ws://a.invalid", policy());
        let client = builder.proxy(format!("{scheme}://me:a%3Ab@{address}")).connect().await;
        assert_eq!(ask(&client.unwrap()).await, [1]);
        task.await.unwrap();
    }
}

#[tokio::test]
async fn a_proxy_that_fails_is_never_passed_by() {
    let (mock, elsewhere) = (Mock::start(version(1)).await, Mock::start(version(1)).await);
    let (refusing, _task) = proxy(&[(b"\x05\x01\x02", b"\x05\xff")], &elsewhere).await;
    let builder = mock.builder().proxy(format!("socks5://me:s3cret@{refusing}"));
    // The second time, nothing listens there.
    for _ in 0..2 {
        let error = builder.clone().connect().await.unwrap_err();
        assert!(matches!(error, Error::Unavailable(Unavailable::Connect(_))));
        let shown = format!("{builder:?} {error:?}");
        assert!(shown.contains("through the proxy") && !shown.contains("s3cret"));
    }
    for url in ["", "127.0.0.1:1", "socks4://127.0.0.1:1", "https://127.0.0.1:1", "http://a:99999"]
    {
        assert!(matches!(mock.builder().proxy(url).connect().await, Err(Error::Usage(_))), "{url}");
    }
    assert!(mock.state().requests.is_empty());
}
