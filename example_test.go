package whystuck_test

import (
	"context"
	"fmt"
	"log"

	"github.com/whystuck/whystuck"
)

func Example() {
	ctx := context.Background()
	evidence, err := whystuck.Load(ctx, "examples/shop.yaml")
	if err != nil {
		log.Fatal(err)
	}
	report, err := whystuck.Diagnose(ctx, evidence, whystuck.Options{Targets: []string{"deploy/search"}})
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range report.Findings {
		fmt.Println(f.Subject, f.Cause)
		fmt.Println(f.Summary)
	}
	// Output:
	// Deployment shop/search NodeSelectorMismatch
	// No node matches nodeSelector disktype=nvme-fats, but 2 nodes have disktype=nvme-fast.
}
