package request

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/api"
)

// A ticket lists a claim for each of its checks. What was reserved is not in it,
// but in a record at the key's holder, under the claim's id. That id cannot be
// guessed, and ends with a hash of the rest of the claim. So a ticket that is made
// up or altered finds no record, and no node needs a key to tell. A checksum only
// lets one that was damaged be called so.

// Claim is one check's part of a ticket: its id, and what finds its limits again.
type Claim struct {
	// ID is empty if the check was let through uncharged, and has nothing to settle.
	ID                string
	Policy, Key, Tier string
	// Limits are inline ones, encoded.
	Limits   string
	StartsOn int
}

const (
	ticketVersion = 1
	nonceBytes    = 16
	sealBytes     = 8
	// ClaimIDBytes is the length of a claim's id.
	ClaimIDBytes = nonceBytes + sealBytes
)

var (
	ticketEncoding = base64.RawURLEncoding.Strict()
	errTicket      = Invalid("ticket", "this is not one that Weir gave out; pass the ticket of the check's answer unchanged")
)

func (c *Claim) appendTerms(buf []byte) []byte {
	for _, text := range [...]string{c.Policy, c.Key, c.Tier, c.Limits} {
		buf = protowire.AppendString(buf, text)
	}
	return append(buf, byte(c.StartsOn))
}

func (c *Claim) idFrom(nonce []byte) string {
	buf := append(make([]byte, 0, 256), nonce...)
	seal := sha256.Sum256(c.appendTerms(buf))
	return string(append(buf, seal[:sealBytes]...))
}

// NewID returns a new id for the claim.
func (c *Claim) NewID() string {
	var nonce [nonceBytes]byte
	rand.Read(nonce[:])
	return c.idFrom(nonce[:])
}

// Ticket returns the ticket that has these claims.
func Ticket(claims ...Claim) string {
	buf := append(make([]byte, 0, 256), ticketVersion)
	for i := range claims {
		buf = claims[i].appendTerms(protowire.AppendString(buf, claims[i].ID))
	}
	return ticketEncoding.EncodeToString(binary.LittleEndian.AppendUint32(buf, crc32.ChecksumIEEE(buf)))
}

// Claims is the inverse of Ticket.
func Claims(ticket string) (claims []Claim, _ error) {
	data, err := ticketEncoding.DecodeString(ticket)
	end := len(data) - crc32.Size
	if err != nil || end < 2 || data[0] != ticketVersion || binary.LittleEndian.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) {
		return nil, errTicket
	}
	for data = data[1:end]; len(data) > 0; data = data[1:] {
		var texts [5]string
		for i := range texts {
			text, n := protowire.ConsumeString(data)
			if n < 0 || n == len(data) {
				return nil, errTicket
			}
			texts[i], data = text, data[n:]
		}
		c := Claim{texts[0], texts[1], texts[2], texts[3], texts[4], int(data[0])}
		if len(claims) == api.MaxBatch || c.ID != "" && (len(c.ID) != ClaimIDBytes || c.ID != c.idFrom([]byte(c.ID[:nonceBytes]))) {
			return nil, errTicket
		}
		claims = append(claims, c)
	}
	return claims, nil
}
