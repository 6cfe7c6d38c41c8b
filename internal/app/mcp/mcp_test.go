package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/source/live"
)

func connect(t *testing.T, o Options) *sdk.ClientSession {
	t.Helper()
	o.Question.Thresholds = rule.DefaultThresholds()
	near, far := sdk.NewInMemoryTransports()
	if _, err := newServer(o).Connect(t.Context(), far, nil); err != nil {
		t.Fatal(err)
	}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), near, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func call[In any](t *testing.T, session *sdk.ClientSession, tool string, in In) (text string, failed bool) {
	t.Helper()
	result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: in})
	if err != nil {
		t.Fatal(err)
	}
	return result.Content[0].(*sdk.TextContent).Text, result.IsError
}

func TestOfflineOnlyTheToolsThatWorkAreOffered(t *testing.T) {
	listed, err := connect(t, Options{}).ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, tool := range listed.Tools {
		names = append(names, tool.Name)
	}
	if !slices.Equal(names, []string{"check_manifests", "diagnose_text"}) {
		t.Errorf("it offers %q", names)
	}
}

func TestInputIsNeverAPath(t *testing.T) {
	path, err := filepath.Abs("../../../examples/shop.yaml")
	if err != nil {
		t.Fatal(err)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	session := connect(t, Options{})
	if text, failed := call(t, session, "diagnose_text", textInput{Text: string(content)}); failed || !strings.Contains(text, `"verdict":"stuck"`) {
		t.Fatalf("the file's content should have findings: %s", text)
	}
	for _, input := range []string{path, filepath.Dir(path), "file://" + path, "-", ""} {
		if text, failed := call(t, session, "diagnose_text", textInput{Text: input}); !failed {
			t.Errorf("text %q: %s", input, text)
		}
		if text, failed := call(t, session, "check_manifests", manifestsInput{Manifests: input}); !failed {
			t.Errorf("manifests %q: %s", input, text)
		}
	}
}

func TestBadCallsGetAReasonAndTheServerGoesOn(t *testing.T) {
	session := connect(t, Options{Connect: func(context.Context) (*live.Cluster, string, error) { panic("a slip") }})
	for _, test := range []struct{ tool, input, says string }{
		{"explain", `{}`, "internal error: a slip"},
		{"explain", `{"file": "x"}`, "file"},
		{"diagnose_text", `{}`, "text"},
		{"diagnose_text", `{"text": "x", "namespace": "../x"}`, "not the name of a namespace"},
		{"check_drain", `{"nodes": []}`, "names of the nodes"},
		{"check_drain", `{"nodes": "a"}`, "nodes"},
	} {
		if text, failed := call(t, session, test.tool, json.RawMessage(test.input)); !failed || !strings.Contains(text, test.says) {
			t.Errorf("%s %s: %s", test.tool, test.input, text)
		}
	}
}

func TestScope(t *testing.T) {
	const refused = "only about these namespaces"
	for _, test := range []struct {
		only string
		in   explainInput
		want string
	}{
		{"", explainInput{}, `["usual"]`},
		{"", explainInput{Namespace: "*"}, `[""]`},
		{"", explainInput{Target: "node/a"}, `[""]`},
		{"", explainInput{Target: "ns/shop"}, `["shop"]`},
		{"", explainInput{Namespace: "a/b"}, "not the name"},
		{"", explainInput{Selector: "a in"}, "selector"},
		{"shop", explainInput{Target: "node/a"}, `["shop"]`},
		{"shop billing", explainInput{}, `["shop" "billing"]`},
		{"shop billing", explainInput{Namespace: "billing"}, `["billing"]`},
		{"shop", explainInput{Namespace: "*"}, `["shop"]`},
		{"shop", explainInput{Namespace: "billing"}, refused},
		{"shop", explainInput{Namespace: "shop", Target: "ns/billing"}, refused},
		{"shop", explainInput{Target: "pods,namespaces"}, refused},
	} {
		scope, err := (&tools{Options: Options{Namespaces: strings.Fields(test.only)}}).scope(test.in, "usual")
		got := fmt.Sprintf("%q", scope.Namespaces())
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestAHugeReportIsCutAndSaysSo(t *testing.T) {
	long := strings.Repeat("word ", 1000)
	f := finding.Finding{
		Summary: "it is stuck", Detail: "because", Pods: make([]string, 5000),
		Evidence: slices.Repeat([]finding.Evidence{{Text: long}}, 50),
		Nodes:    slices.Repeat([]finding.NodeGroup{{Names: slices.Repeat([]string{"node"}, 100)}}, 50),
		Fixes:    []finding.Fix{{Commands: []string{long[:900]}}},
	}
	pods := append(slices.Repeat([]finding.Move{{Pod: "shop/web", Fate: finding.Moves}}, 500), finding.Move{Pod: "shop/db", Fate: finding.Stays})
	a := condense(&finding.Report{Findings: slices.Repeat([]finding.Finding{f}, 300), Drain: &finding.Drain{Pods: pods, Uncertain: true}})
	if !a.Drain.Uncertain {
		t.Error("the answer hides that the drain is uncertain")
	}
	if encoded, _ := json.Marshal(a); len(encoded) > 16<<10 {
		t.Errorf("it takes %d bytes", len(encoded))
	}
	if lead := a.Findings[0]; len(a.Findings)+a.MoreFindings != 300 || lead.Pods != 5000 || lead.Evidence[linesOfFinding] != "and 46 more" || lead.Fixes[0].Commands[0] != long[:900] {
		t.Errorf("it should count what it leaves out, and keep commands whole: %+v", lead)
	}
	if !strings.HasPrefix(a.Drain.Pods[0], "shop/db") {
		t.Errorf("the pod that stays should come first: %q", a.Drain.Pods)
	}
}

func TestNoFindingIsNotAlwaysClear(t *testing.T) {
	for want, report := range map[Verdict]finding.Report{Clear: {}, Inconclusive: {Inconclusive: true}, Waiting: {Waiting: make([]finding.Waiting, 1)}} {
		if got := condense(&report).Verdict; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
