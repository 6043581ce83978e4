package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"strings"

	"github.com/weir/weir/internal/app/server"
)

// printBanner says where a server listens, and how to try it.
func printBanner(w io.Writer, srv *server.Server, c *server.Config) {
	self := srv.Node().Self()
	fmt.Fprintf(w, "Weir node %q is listening.\n", self.Name)
	line := func(what, address string) {
		if address != "" {
			fmt.Fprintf(w, "  %-7s %s\n", what, address)
		}
	}
	line("HTTP", srv.HTTPAddr())
	line("gRPC", srv.GRPCAddr())
	line("RESP", srv.RESPAddr())
	line("monitor", srv.MonitorAddr())
	line("gossip", self.Gossip)
	line("peer", self.Peer)
	if policies := srv.Node().Policies().Names(); srv.HTTPAddr() != "" && len(policies) > 0 {
		fmt.Fprintf(w, "Try it:\n  %s\n", curlLine(srv.HTTPAddr(), policies[0], c))
		if c.TLS.Cert != "" {
			fmt.Fprintln(w, "Use a host name that is in the certificate. If curl does not know its authority, add --cacert FILE.")
		}
		if c.TLS.ClientCA != "" {
			fmt.Fprintln(w, "Add your client certificate with --cert FILE --key FILE.")
		}
		if c.APIToken.File != "" {
			fmt.Fprintf(w, "First set WEIR_API_TOKEN to a token from %q.\n", c.APIToken.File)
		}
	}
}

// curlLine never holds a token: what a server prints ends up in logs.
func curlLine(bound, policy string, c *server.Config) string {
	addr := netip.MustParseAddrPort(bound)
	if addr.Addr().IsUnspecified() {
		addr = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), addr.Port())
	}
	url := "http://" + addr.String() + "/v1/check"
	if c.TLS.Cert != "" {
		url = strings.Replace(url, "http", "https", 1)
	}
	if addr.Addr().Is6() {
		url = shellQuote(url)
	}
	name, _ := json.Marshal(policy) // a string always encodes
	line := "curl -i " + url + " -d " + shellQuote(`{"policy":`+string(name)+`,"key":"alice"}`)
	if c.APIToken != (server.Credential{}) {
		line += ` -H "Authorization: Bearer $WEIR_API_TOKEN"`
	}
	return line
}

func shellQuote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
