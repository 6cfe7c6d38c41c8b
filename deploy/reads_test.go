// Package deploy has only the test that keeps the chart's role in step with the rules.
package deploy

import (
	"cmp"
	"flag"
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

var update = flag.Bool("update", false, "rewrite chart/reads.yaml")

const header = "# What the rules declare that they read, by API group. Written by `go test ./deploy -update`.\n"

func TestTheRoleIsWhatTheRulesRead(t *testing.T) {
	type byGroup map[string][]string
	reads := struct {
		Cluster    byGroup `json:"cluster"`
		Namespaced byGroup `json:"namespaced"`
	}{byGroup{}, byGroup{}}
	for _, kind := range diagnose.Reads() {
		switch r := cmp.Or(kind.Resource(), kind.AddOn()); {
		case kind == snapshot.Secrets, kind == snapshot.Logs, kind == snapshot.Custom:
			// Each of these has its own setting in values.yaml.
		case r == nil:
			t.Fatalf("the rules read %s, and nothing says which right that takes", kind)
		case r.Namespaced:
			reads.Namespaced[r.Group] = append(reads.Namespaced[r.Group], r.Plural())
		default:
			reads.Cluster[r.Group] = append(reads.Cluster[r.Group], r.Plural())
		}
	}
	// The rights of a namespaced resource also serve for a cluster-scoped one, wherever the role is a ClusterRole.
	for _, crd := range diagnose.CRDs() {
		plural, group, _ := strings.Cut(crd, ".")
		reads.Namespaced[group] = append(reads.Namespaced[group], plural)
	}
	body, err := yaml.Marshal(reads)
	if err != nil {
		t.Fatal(err)
	}
	const path = "chart/reads.yaml"
	want := header + string(body)
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s is not what the rules read (%v); run scripts/generate. Want:\n%s", path, err, want)
	}
}
