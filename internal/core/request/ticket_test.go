package request

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/weir/weir/api"
)

func someClaims() []Claim {
	claims := []Claim{{Policy: "p", Key: "k\xff", Tier: "pro", StartsOn: 31}, {Policy: "inline", Key: "k", Limits: "encoded"}}
	for i := range claims {
		claims[i].ID = claims[i].NewID()
	}
	return claims
}

func TestATicketCannotBeAltered(t *testing.T) {
	claims := someClaims()
	ticket := Ticket(claims...)
	if got, err := Claims(ticket); err != nil || !slices.Equal(got, claims) {
		t.Fatalf("got %+v, %v", got, err)
	}
	altered := []string{ticket + "A", Ticket()}
	for i := range ticket {
		altered = append(altered, ticket[:i], ticket[:i]+string(ticket[i]^1)+ticket[i+1:])
	}
	// These have a good checksum.
	for _, change := range []func(*Claim){
		func(c *Claim) { c.Key = "other" }, func(c *Claim) { c.Tier = "" }, func(c *Claim) { c.StartsOn = 1 }, func(c *Claim) { c.ID = "short" },
	} {
		c := claims[0]
		change(&c)
		altered = append(altered, Ticket(c))
	}
	for _, text := range altered {
		if got, err := Claims(text); !errors.Is(err, api.ErrInvalid) {
			t.Errorf("%q was read as %+v", text, got)
		}
	}
}

func FuzzClaims(f *testing.F) {
	good, _ := ticketEncoding.DecodeString(Ticket(someClaims()...))
	f.Add(good[:len(good)-crc32.Size])
	f.Fuzz(func(t *testing.T, data []byte) {
		claims, err := Claims(ticketEncoding.EncodeToString(binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data))))
		if again, _ := Claims(Ticket(claims...)); err == nil && (len(claims) == 0 || !slices.Equal(again, claims)) {
			t.Errorf("%+v came back as %+v", claims, again)
		}
	})
}
