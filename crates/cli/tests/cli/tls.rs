use std::{net::TcpListener, sync::Arc, thread};

use rcgen::{BasicConstraints, Certificate, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivatePkcs8KeyDer};
use seatrial_fixtures::{Server, http::serve_connection};
use serde_json::json;

use crate::support::Sandbox;

fn serve(certificate: &Certificate, key: &KeyPair) -> Vec<String> {
    let (chain, key) = (vec![certificate.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()));
    let builder = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = Arc::new(
        builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key.into())
            .unwrap(),
    );
    let (server, listener) = (Server::new(json!({})), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("https://{}/mcp", listener.local_addr().unwrap());
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let (server, stream) =
                (server.clone(), StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket));
            thread::spawn(move || serve_connection(&server, stream));
        }
    });
    vec![url]
}

/// Marked as an authority, as `openssl req -x509` marks any certificate.
fn authority(name: &str) -> CertificateParams {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, "test authority");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

#[test]
fn a_private_authority_is_trusted_only_when_named() {
    let (sandbox, root_key, key) =
        (Sandbox::new(), KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
    let root = authority("authority.invalid");
    sandbox.write("ca.pem", root.self_signed(&root_key).unwrap().pem().replace('\n', "\r\n"));
    let certificate = CertificateParams::new(["127.0.0.1".to_owned()])
        .unwrap()
        .signed_by(&key, &Issuer::new(root, root_key))
        .unwrap();
    let url = serve(&certificate, &key);
    sandbox
        .check("", &url)
        .finds(&["connection/reachable"])
        .says("not signed by an authority")
        .says("--ca-cert")
        .exits(3);
    sandbox.check("--ca-cert ca.pem", &url).finds(&[]).exits(0);
    sandbox
        .check("", &[url[0].replace("https", "http")])
        .finds(&["connection/reachable"])
        .says("https://")
        .exits(3);
}

#[test]
fn a_named_self_signed_certificate_needs_only_its_name_and_dates() {
    let mut expired = authority("127.0.0.1");
    expired.not_after = rcgen::date_time_ymd(2001, 1, 1);
    for (params, code, words) in [
        (authority("127.0.0.1"), 0, "Passed"),
        (authority("other.invalid"), 3, "not valid for name"),
        (expired, 3, "expired"),
    ] {
        let (sandbox, key) = (Sandbox::new(), KeyPair::generate().unwrap());
        let certificate = params.self_signed(&key).unwrap();
        sandbox.write("self.pem", certificate.pem());
        let url = serve(&certificate, &key);
        sandbox.run("check --ca-cert self.pem", &url).says(words).exits(code);
        sandbox.run("check", &url).exits(3);
    }
}

#[test]
fn a_file_that_is_no_certificate_is_the_users_mistake() {
    let sandbox = Sandbox::new();
    sandbox.write("key.pem", KeyPair::generate().unwrap().serialize_pem());
    sandbox
        .run("check --ca-cert key.pem https://127.0.0.1:1/", &[])
        .says("key.pem: this cannot be used as a CA certificate")
        .exits(2);
    sandbox
        .run("check --ca-cert absent.pem https://127.0.0.1:1/", &[])
        .says("absent.pem: there is no such file")
        .exits(2);
}
