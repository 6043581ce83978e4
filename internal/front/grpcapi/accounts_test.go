package grpcapi

import (
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/test/nodetest"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

func TestAccountsNeedTheAdminToken(t *testing.T) {
	f := serve(t, nodetest.Start(t, "policies: {quota: {limits: [{calendar: year, limit: 10}]}}"), access.Config{APIToken: "user", AdminToken: "root"})
	assign := &weirv1.AssignRequest{Assignments: []*weirv1.Assignment{{Policy: "quota", Key: "k", Limits: map[string]*weirv1.Numbers{"default": {Limit: new(int64(20))}}}}}
	grant := &weirv1.Request{Policy: "quota", Key: "k", Amount: 5, Id: "inv"}
	export := &weirv1.ExportRequest{Policy: "quota"}

	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer user")
	_, assignErr := f.Assign(ctx, assign)
	_, grantErr := f.Grant(ctx, grant)
	_, exportErr := f.Export(ctx, export)
	for _, err := range []error{assignErr, grantErr, exportErr} {
		if status.Code(err) != codes.PermissionDenied {
			t.Errorf("the API token got %v", err)
		}
	}

	ctx = metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer root")
	must(f.Assign(ctx, assign))
	must(f.Grant(ctx, grant))
	must(f.Batch(ctx, &weirv1.BatchRequest{Id: "b", Checks: []*weirv1.Request{{Policy: "quota", Key: "k"}}}))
	if _, err := f.Check(ctx, &weirv1.Request{Policy: "quota", Key: "k", Id: "b", Cost: new(int64(2))}); status.Code(err) != codes.FailedPrecondition {
		t.Errorf("other arguments got %v", err)
	}
	var rows []*weirv1.Usage
	for more := true; more; more = len(export.Page) > 0 {
		page := must(f.Export(ctx, export))
		rows, export.Page = append(rows, page.Usage...), page.Next
	}
	if len(rows) != 1 || rows[0].Used != 1 || rows[0].Limit != 25 {
		t.Errorf("the export is %v", rows)
	}
}
