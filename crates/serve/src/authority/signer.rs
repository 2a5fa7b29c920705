//! The key that signs access tokens, new for each run, and the keys of clients.

use aws_lc_rs::{
    encoding::AsDer,
    rsa::{KeyPair, KeySize},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation, jwk::Jwk};
use serde_json::{Value, json};

use super::ledger::random;

/// The one that every verifier takes.
const ALGORITHM: Algorithm = Algorithm::RS256;

pub(super) struct Signer {
    private: EncodingKey,
    public: DecodingKey,
    jwk: Jwk,
}

impl Signer {
    pub fn generate() -> Result<Self, String> {
        let generate = || -> Result<Self, Box<dyn std::error::Error>> {
            let der = KeyPair::generate(KeySize::Rsa2048)?.as_der()?;
            let pem = format!(
                "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n",
                BASE64_STANDARD.encode(der.as_ref())
            );
            let private = EncodingKey::from_rsa_pem(pem.as_bytes())?;
            let mut jwk = Jwk::from_encoding_key(&private, ALGORITHM)?;
            // A new id makes verifiers that have cached the last run's key fetch this one.
            jwk.common.key_id = Some(random(""));
            Ok(Self { public: DecodingKey::from_jwk(&jwk)?, private, jwk })
        };
        generate().map_err(|error| format!("no signing key could be made: {error}"))
    }

    pub fn key_set(&self) -> Value {
        let mut key = json!(self.jwk);
        key["use"] = json!("sig");
        json!({"keys": [key]})
    }

    pub fn sign(&self, claims: &Value) -> String {
        let header = Header {
            typ: Some("at+jwt".into()),
            kid: self.jwk.common.key_id.clone(),
            ..Header::new(ALGORITHM)
        };
        jsonwebtoken::encode(&header, claims, &self.private).unwrap_or_default()
    }

    /// The claims of a token that this key signed, expired or not.
    pub fn verified(&self, token: &str) -> Option<Value> {
        let mut validation = Validation::new(ALGORITHM);
        (validation.validate_exp, validation.validate_aud) = (false, false);
        Some(jsonwebtoken::decode(token, &self.public, &validation).ok()?.claims)
    }
}

#[derive(Clone)]
pub struct PublicKey(DecodingKey);

impl PublicKey {
    pub fn from_pem(pem: &str) -> Result<Self, String> {
        let key =
            DecodingKey::from_rsa_pem(pem.as_bytes()).or_else(|_| DecodingKey::from_ec_pem(pem.as_bytes()));
        let key = key.ok().filter(|_| pem.contains("PUBLIC KEY-----"));
        key.map(Self).ok_or_else(|| {
            "this is not an RSA or EC public key in PEM; `openssl pkey -pubout -in KEY` prints one".into()
        })
    }

    pub(super) fn has_signed(&self, assertion: &str, audiences: &[&str]) -> bool {
        let Ok(header) = jsonwebtoken::decode_header(assertion) else { return false };
        let mut validation = Validation::new(header.alg);
        validation.set_audience(audiences);
        validation.set_required_spec_claims(&["exp", "aud"]);
        jsonwebtoken::decode::<Value>(assertion, &self.0, &validation).is_ok()
    }
}
