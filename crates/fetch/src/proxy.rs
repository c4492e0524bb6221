//! Choosing a proxy from the usual variables, in curl's order.
//!
//! ureq's own choice prefers `ALL_PROXY` to the scheme's variable, and ignores the scheme.

use std::net::IpAddr;

use ureq::Proxy;
use ureq::http::Uri;

use crate::Error;

/// The proxy for `uri`, if any. `variable` looks up the environment.
pub(crate) fn for_uri(
    uri: &Uri,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Proxy>, Error> {
    let either_case = |name: &str| {
        let spellings = [name.to_owned(), name.to_uppercase()];
        spellings.into_iter().find_map(|name| variable(&name).map(|value| (name, value)))
    };
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    if let Some((_, list)) = either_case("no_proxy")
        && list.to_lowercase().split([',', ' ']).any(|entry| is_exempt(&host, entry))
    {
        return Ok(None);
    }
    let for_scheme = format!("{}_proxy", uri.scheme_str().unwrap_or_default());
    match either_case(&for_scheme).or_else(|| either_case("all_proxy")) {
        // The address may hold a password, so the error names only the variable.
        Some((variable, address)) => {
            Proxy::new(&address).map(Some).or(Err(Error::BadProxy { variable }))
        }
        None => Ok(None),
    }
}

/// Whether an entry of `NO_PROXY` covers `host`. It is `*`, a domain, an address or a CIDR range.
fn is_exempt(host: &str, entry: &str) -> bool {
    if let Some((network, bits)) = entry.split_once('/') {
        return is_in_network(host, network, bits).unwrap_or(false);
    }
    let domain = entry.trim_start_matches(['*', '.']).trim_matches(['[', ']']);
    entry == "*" || host == domain || (!domain.is_empty() && host.ends_with(&format!(".{domain}")))
}

fn is_in_network(host: &str, network: &str, bits: &str) -> Option<bool> {
    let shared_bits = match (host.parse().ok()?, network.parse().ok()?) {
        (IpAddr::V4(host), IpAddr::V4(network)) => {
            (host.to_bits() ^ network.to_bits()).leading_zeros()
        }
        (IpAddr::V6(host), IpAddr::V6(network)) => {
            (host.to_bits() ^ network.to_bits()).leading_zeros()
        }
        _ => return None,
    };
    Some(shared_bits >= bits.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The host of the proxy that is chosen. Nothing is contacted.
    fn chosen(url: &str, variables: &[(&str, &str)]) -> Option<String> {
        let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.into());
        for_uri(&url.parse().unwrap(), variable).unwrap().map(|proxy| proxy.host().into())
    }

    #[test]
    fn the_schemes_own_variable_comes_before_all_proxy() {
        let variables = [("ALL_PROXY", "socks5://all:1"), ("HTTPS_PROXY", "http://secure:2")];
        assert_eq!(chosen("https://a.test/", &variables).unwrap(), "secure");
        assert_eq!(chosen("http://a.test/", &variables).unwrap(), "all");
        assert_eq!(chosen("http://a.test/", &variables[1..]), None);
    }

    #[test]
    fn no_proxy_covers_domains_with_their_subdomains_and_ranges() {
        let variables =
            [("http_proxy", "proxy:1"), ("NO_PROXY", "a.test, .b.test,192.0.2.0/25,::1")];
        for host in ["a.test", "www.A.test:80", "b.test", "192.0.2.127", "[::1]"] {
            assert_eq!(chosen(&format!("http://{host}/"), &variables), None, "{host}");
        }
        for host in ["data.test", "a.test.example", "192.0.2.128"] {
            assert!(chosen(&format!("http://{host}/"), &variables).is_some(), "{host}");
        }
    }
}
