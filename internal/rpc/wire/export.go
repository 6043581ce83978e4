package wire

import (
	"fmt"
	"math"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/export"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

// ExportRequest reads the message of a call. A subject that is unknown stays so.
func ExportRequest(m *weirv1.ExportRequest) *export.Request {
	return &export.Request{Policy: m.Policy, Subject: export.Subject(min(uint32(m.Subject), math.MaxUint8)), Page: string(m.Page)}
}

func exportMessage(req *export.Request) *weirv1.ExportRequest {
	return &weirv1.ExportRequest{Policy: req.Policy, Subject: weirv1.Subject(req.Subject), Page: []byte(req.Page)}
}

func readExport(data []byte) (*export.Request, error) {
	var m weirv1.ExportRequest
	if m.UnmarshalVT(data) != nil {
		return nil, fmt.Errorf("%w: %w", api.ErrInvalid, errMalformed)
	}
	return ExportRequest(&m), nil
}

// PageMessage returns a page as it travels.
func PageMessage(page *export.Page) *weirv1.ExportPage {
	m := &weirv1.ExportPage{Assignments: assignmentMessages(page.Assignments), Next: []byte(page.Next), Incomplete: page.Incomplete}
	for _, u := range page.Usage {
		m.Usage = append(m.Usage, &weirv1.Usage{
			Policy: u.Policy, Key: u.Key, LimitName: u.LimitName, Tier: u.Tier, Used: u.Used, Limit: u.Limit,
			WindowStartUnixNs: unixNano(u.WindowStart), WindowEndUnixNs: unixNano(u.WindowEnd),
		})
	}
	return m
}

// Page is the inverse of PageMessage.
func Page(m *weirv1.ExportPage) *export.Page {
	page := &export.Page{Assignments: Assignments(m.Assignments), Next: string(m.Next), Incomplete: m.Incomplete}
	for _, u := range m.Usage {
		page.Usage = append(page.Usage, api.Usage{
			Policy: u.Policy, Key: u.Key, LimitName: u.LimitName, Tier: u.Tier, Used: u.Used, Limit: u.Limit,
			WindowStart: Time(u.WindowStartUnixNs).UTC(), WindowEnd: Time(u.WindowEndUnixNs).UTC(),
		})
	}
	return page
}
