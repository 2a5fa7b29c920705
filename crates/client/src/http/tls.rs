//! Which certificates to trust.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{self, CryptoProvider},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use rustls_platform_verifier::Verifier;

/// Says what is wrong with a file of certificates, before any connection needs it.
pub fn check_certificates(pem: &[u8]) -> Result<(), String> {
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    let certificates = certificates.map_err(|_| "its PEM is damaged")?;
    match RootCertStore::empty().add_parsable_certificates(certificates) {
        (0, 0) => {
            Err("it holds no PEM certificate (a block that starts with -----BEGIN CERTIFICATE-----)".into())
        }
        (_, 0) => Ok(()),
        _ => Err("a certificate in it cannot be read".into()),
    }
}

pub(super) fn config(pem_files: &[Vec<u8>]) -> ClientConfig {
    // Shared, so that the system's certificates are read once however many connections there are.
    static TRUSTS: Mutex<BTreeMap<Vec<Vec<u8>>, Arc<Trust>>> = Mutex::new(BTreeMap::new());
    let new_trust = || {
        let named = pem_files.iter().flat_map(|pem| CertificateDer::pem_slice_iter(pem).flatten()).collect();
        Arc::new(Trust {
            named,
            provider: Arc::new(crypto::aws_lc_rs::default_provider()),
            system: OnceLock::new(),
        })
    };
    let trust = TRUSTS.lock().entry(pem_files.to_vec()).or_insert_with(new_trust).clone();
    ClientConfig::builder_with_provider(trust.provider.clone())
        .with_safe_default_protocol_versions()
        .expect("the default provider supports the default versions")
        .dangerous()
        .with_custom_certificate_verifier(trust)
        .with_no_client_auth()
}

/// The system's verdict, with the user's certificates added.
#[derive(Debug)]
struct Trust {
    named: Vec<CertificateDer<'static>>,
    provider: Arc<CryptoProvider>,
    /// Loading it takes milliseconds that a plain HTTP connection should not pay.
    system: OnceLock<Result<Verifier, Error>>,
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let system = self
            .system
            .get_or_init(|| Verifier::new_with_extra_roots(self.named.clone(), self.provider.clone()));
        let verdict = system.as_ref().map_err(Clone::clone)?.verify_server_cert(
            certificate,
            intermediates,
            name,
            ocsp,
            now,
        );
        match verdict {
            // `openssl req -x509` marks a self-signed certificate as an authority, which rustls refuses in a
            // server. Its dates have passed by then, so one that the user named only needs the right name.
            Err(error)
                if error.to_string().contains("CaUsedAsEndEntity") && self.named.contains(certificate) =>
            {
                rustls::client::verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
