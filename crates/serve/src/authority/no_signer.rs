//! In place of `signer` in a build without cryptography, where no key can come into being.

use serde_json::Value;

const LACKING: &str = "this build has no cryptography";

pub(super) enum Signer {}

impl Signer {
    pub fn generate() -> Result<Self, String> {
        Err(LACKING.into())
    }

    pub fn key_set(&self) -> Value {
        match *self {}
    }

    pub fn sign(&self, _: &Value) -> String {
        match *self {}
    }

    pub fn verified(&self, _: &str) -> Option<Value> {
        match *self {}
    }
}

#[derive(Clone)]
pub enum PublicKey {}

impl PublicKey {
    pub fn from_pem(_: &str) -> Result<Self, String> {
        Err(LACKING.into())
    }

    pub(super) fn has_signed(&self, _: &str, _: &[&str]) -> bool {
        match *self {}
    }
}
