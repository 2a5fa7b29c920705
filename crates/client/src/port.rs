//! A free port for a server that has yet to start.

use std::{
    hash::{BuildHasher, RandomState},
    io,
    net::{Ipv4Addr, UdpSocket},
    ops::Range,
};

use tokio::net::TcpSocket;

/// Below the ports that systems hand out by themselves. One of those could go to another program while
/// our server starts, and we would take that program for it.
const NUMBERS: Range<u16> = 20_000..30_000;

/// No other start, in any seatrial, gets this number until it is dropped.
#[derive(Debug)]
pub(crate) struct Port {
    pub number: u16,
    /// A lock that ends with the process. Holding the port itself would keep the server from it.
    _claim: UdpSocket,
}

impl Port {
    pub fn claim() -> io::Result<Self> {
        let first = RandomState::new().hash_one(()) as usize % NUMBERS.len();
        for number in NUMBERS.cycle().skip(first).take(NUMBERS.len()) {
            match Self::claim_number(number) {
                // Windows reserves blocks of ports, and denies those.
                Err(error)
                    if matches!(error.kind(), io::ErrorKind::AddrInUse | io::ErrorKind::PermissionDenied) => {
                }
                outcome => return outcome,
            }
        }
        Err(io::Error::other(format!("no port from {} to {} can be used", NUMBERS.start, NUMBERS.end - 1)))
    }

    fn claim_number(number: u16) -> io::Result<Self> {
        // One higher, since a server with HTTP/3 wants its own number for UDP too.
        let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number + 1))?;
        // Unlike a listener, this does not set SO_REUSEADDR, which the server may not either.
        TcpSocket::new_v4()?.bind((Ipv4Addr::LOCALHOST, number).into())?;
        Ok(Self { number, _claim: claim })
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_port_is_not_given_twice_while_its_server_has_yet_to_listen() {
        let port = Port::claim().unwrap();
        assert_eq!(Port::claim_number(port.number).unwrap_err().kind(), io::ErrorKind::AddrInUse);
        TcpListener::bind((Ipv4Addr::LOCALHOST, port.number)).unwrap();
    }

    #[test]
    fn a_port_that_another_program_has_is_refused() {
        let Port { number, _claim: claim } = Port::claim().unwrap();
        let _listener = TcpListener::bind((Ipv4Addr::LOCALHOST, number)).unwrap();
        drop(claim);
        assert_eq!(Port::claim_number(number).unwrap_err().kind(), io::ErrorKind::AddrInUse);
    }
}
