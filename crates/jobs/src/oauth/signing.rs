//! Client credentials that are proved with a private key.

use rmcp::transport::auth::ClientCredentialsConfig;

/// The error follows "the private key".
#[cfg(feature = "signing")]
pub(super) fn with_key(
    client_id: &str,
    pem: &str,
    scopes: &[String],
    resource: &str,
) -> Result<ClientCredentialsConfig, &'static str> {
    use jsonwebtoken::{Algorithm, EncodingKey, Header};
    use rmcp::transport::auth::JwtSigningAlgorithm as Named;

    let key = EncodingKey::from_rsa_pem(pem.as_bytes()).or_else(|_| EncodingKey::from_ec_pem(pem.as_bytes()));
    let signs = |algorithm| {
        key.as_ref().is_ok_and(|key| jsonwebtoken::encode(&Header::new(algorithm), &(), key).is_ok())
    };
    let known = [
        (Algorithm::RS256, Named::RS256),
        (Algorithm::ES256, Named::ES256),
        (Algorithm::ES384, Named::ES384),
    ];
    let (_, signing_algorithm) = known
        .into_iter()
        .find(|(algorithm, _)| signs(*algorithm))
        .ok_or("cannot sign: it must be RSA of at least 2048 bits, P-256 or P-384")?;
    Ok(ClientCredentialsConfig::PrivateKeyJwt {
        client_id: client_id.to_owned(),
        signing_key: pem.into(),
        signing_algorithm,
        token_endpoint_audience: None,
        scopes: scopes.to_vec(),
        resource: Some(resource.to_owned()),
    })
}

#[cfg(not(feature = "signing"))]
pub(super) fn with_key(
    _: &str,
    _: &str,
    _: &[String],
    _: &str,
) -> Result<ClientCredentialsConfig, &'static str> {
    Err("cannot be used, since this build has no cryptography")
}
