package scope

import (
	"fmt"
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

func TestParseTargets(t *testing.T) {
	for args, want := range map[string]string{
		"":                "[]",
		"all":             "[]",
		"web-0 web-1":     "[pod/web-0 pod/web-1]",
		"deploy":          "[deploy]",
		"deploy web db":   "[deploy/web deploy/db]",
		"deploy,sts":      "[deploy sts]",
		"widget/a node/b": "[widget/a node/b]",
		"deploy/":         "error",
		"a/b/c":           "error",
	} {
		targets, err := ParseTargets(strings.Fields(args))
		got := fmt.Sprint(targets)
		if err != nil {
			got = "error"
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", args, got, want)
		}
	}
}

func TestATargetStandsForAnObject(t *testing.T) {
	for _, c := range []struct {
		target Target
		kind   string
		want   bool
	}{
		{Target{Type: "sts", Name: "a"}, "StatefulSet", true},
		{Target{Type: "sts", Name: "b"}, "StatefulSet", false},
		{Target{Type: "deploy"}, "Deployment", true},
		{Target{Type: "clusterpolicies.kyverno.io", Name: "a"}, "ClusterPolicy", true},
		{Target{Type: "kafka", Name: "a"}, "KafkaTopic", false},
	} {
		if got := c.target.Is(finding.Ref{Kind: c.kind, Name: "a"}); got != c.want {
			t.Errorf("%s and %s a: got %v", c.target, c.kind, got)
		}
	}
}

func TestWithinASavedSnapshot(t *testing.T) {
	shop := snapshot.Scope{Namespace: "shop"}
	web := snapshot.Scope{Namespace: "shop", Targets: []snapshot.Target{{Type: "deploy", Name: "web"}}}
	asking := func(kind, name string) Scope { return Scope{Targets: []Target{{Type: kind, Name: name}}} }
	for name, c := range map[string]struct {
		asked Scope
		saved snapshot.Scope
		want  string
	}{
		"no choice":                 {Scope{}, web, "deploy/web in namespace shop"},
		"another name of the type":  {asking("deployments", "web"), web, "deployments/web in namespace shop"},
		"a saved selector":          {Scope{}, snapshot.Scope{Selector: "a=b"}, "-l a=b in all namespaces"},
		"another object":            {asking("deploy", "db"), web, "error"},
		"another namespace":         {Scope{Namespace: "blog"}, shop, "error"},
		"all namespaces":            {Scope{All: true}, shop, "error"},
		"a node, with all its pods": {asking("node", "a"), shop, "error"},
	} {
		narrowed, err := c.asked.Within(&c.saved)
		got := narrowed.Saved().String()
		if err != nil {
			got = "error"
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
