//! A step that is sent with another token than the usual one, or with none.

use seatrial_client::{Presented, Presenting};

use super::{
    step::{Round, Setback},
    trial::Peer,
};
use crate::{check::MADE_UP_TOKEN, suite::model::Token};

impl Round<'_> {
    /// `None` where the opening was refused, which stands for a step without a token.
    pub async fn present<'s>(
        &self,
        token: &Token,
        peer: Peer<'s>,
    ) -> Result<Option<Presenting<'s>>, Setback> {
        let Peer::Open(session) = peer else { return Ok(None) };
        let access = session
            .access()
            .ok_or_else(|| Setback::Undecided("it sets `token`, which stdio does not have".into()))?;
        // Otherwise the listing would be what is refused.
        self.refresh_tools(session).await?;
        let presented = match token {
            Token::None => Presented::Nothing,
            Token::Invalid => Presented::Bearer(MADE_UP_TOKEN.into()),
            Token::Odd(kind) => Presented::Bearer(access.odd_token(kind).await.map_err(Setback::Undecided)?),
        };
        Ok(Some(access.present_in_posts(presented)))
    }
}
