package diagnose

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/fix/search"
	"github.com/whystuck/whystuck/internal/source/files"
)

func example(t *testing.T, o Options) *finding.Report {
	t.Helper()
	s, err := files.Load(t.Context(), []string{"../../../examples/shop.yaml"}, files.Options{})
	if err != nil {
		t.Fatal(err)
	}
	report, err := o.Run(t.Context(), s, rule.Question{Thresholds: rule.DefaultThresholds()})
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func faults(r *finding.Report) []finding.Unchecked {
	return slices.DeleteFunc(slices.Clone(r.Unchecked), func(u finding.Unchecked) bool { return !strings.HasPrefix(u.Why, InternalError) })
}

func TestARuleThatPanicsCostsOnlyItsOwnVerdict(t *testing.T) {
	whole := example(t, Options{})
	broken := rule.Rule[*corev1.Pod]{Name: "broken", Applies: func(*corev1.Pod) bool { return true }, Diagnose: func(*rule.Pass, *corev1.Pod) *rule.Verdict { panic("a slip\x1b[2J") }}
	extendRegistry(t)
	registry[0] = pods(slices.Insert(slices.Clone(podRules), 0, broken)...)
	report := example(t, Options{})
	same := slices.EqualFunc(report.Findings, whole.Findings, func(a, b finding.Finding) bool { return a.ID == b.ID && a.Summary == b.Summary })
	if failed := faults(report); !same || len(whole.Findings) == 0 || !report.Inconclusive || len(failed) == 0 || !strings.HasSuffix(failed[0].Why, `rule "broken" failed: a slip`) {
		t.Errorf("got %+v", report)
	}
}

func TestASearchThatPanicsCostsOnlyItsFixes(t *testing.T) {
	report := example(t, Options{RestateProblem: func(search.Problem) search.Problem { panic("a slip") }})
	if len(report.Findings) != len(example(t, Options{}).Findings) || len(faults(report)) == 0 {
		t.Errorf("got %+v", report)
	}
}

// extendRegistry adds entries for the length of a test.
func extendRegistry(t *testing.T, entries ...registration) {
	before := registry
	t.Cleanup(func() { registry = before })
	registry = slices.Concat(registry, entries)
}
