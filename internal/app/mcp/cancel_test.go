package mcp

import (
	"context"
	"errors"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/whystuck/whystuck/internal/source/live"
)

func TestACancelledCallEndsAndGivesUpItsTurn(t *testing.T) {
	begun, ended := make(chan struct{}), make(chan error)
	session := connect(t, Options{Connect: func(ctx context.Context) (*live.Cluster, string, error) {
		begun <- struct{}{}
		<-ctx.Done()
		ended <- ctx.Err()
		return nil, "", ctx.Err()
	}})
	for range parallel + 1 {
		ctx, cancel := context.WithCancel(t.Context())
		go func() { _, _ = session.CallTool(ctx, &sdk.CallToolParams{Name: "explain", Arguments: struct{}{}}) }()
		<-begun
		cancel()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Fatalf("the call ended with %v, and not because it was cancelled", err)
		}
	}
}
