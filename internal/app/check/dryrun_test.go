package check

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/source/files"
	"github.com/whystuck/whystuck/internal/source/live"
	"github.com/whystuck/whystuck/internal/source/manifest"
)

// fakeAdmission gives one answer for every object, and one for every pod.
type fakeAdmission struct{ object, pod error }

func (f fakeAdmission) TryApply(context.Context, live.Manifest) (live.Applied, error) {
	return live.Applied{}, f.object
}

func (f fakeAdmission) TryPod(_ context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	return pod, f.pod
}

var (
	denied     = &live.Refusal{Code: 400, Message: `admission webhook "policy.example.test" denied the request: no latest tags`}
	noDryRun   = &live.Refusal{Code: 400, Message: `admission webhook "policy.example.test" does not support dry run`}
	forbidden  = &live.Refusal{Code: 403, Message: `pods is forbidden: User "ci" cannot create resource "pods" in API group "" in the namespace "shop"`}
	overQuota  = &live.Refusal{Code: 403, Message: `pods "web" is forbidden: exceeded quota: q, requested: pods=1, used: pods=1, limited: pods=1`}
	overloaded = &live.Refusal{Code: 429, Message: "too many requests"}
)

func TestDryRunAnswers(t *testing.T) {
	const web = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, " +
		"template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: app}]}}}}"
	invalid := func(field, text string) error {
		return &live.Refusal{Code: 422, Reason: metav1.StatusReasonInvalid, Fields: []live.FieldError{{Field: field, Message: text}}}
	}
	for name, test := range map[string]struct {
		admission    fakeAdmission
		cause        cause.Code
		says         string
		unchecked    string
		inconclusive bool
	}{
		"all is accepted":           {},
		"a webhook denies it":       {admission: fakeAdmission{object: denied}, cause: cause.AdmissionDenied, says: "no latest tags"},
		"a field is invalid":        {admission: fakeAdmission{object: invalid("spec.replicas", "too many")}, cause: cause.InvalidManifest, says: "spec.replicas: too many"},
		"a field is immutable":      {admission: fakeAdmission{object: invalid("spec.selector", "field is immutable")}, cause: cause.InvalidManifest, says: "cannot be changed"},
		"its kind is not served":    {admission: fakeAdmission{object: live.ErrUnknownKind}, cause: cause.InvalidManifest, says: "serves no kind Deployment"},
		"its namespace is missing":  {admission: fakeAdmission{object: &live.Refusal{Code: 404, NoNamespace: true}}, cause: cause.InvalidManifest, says: "namespace shop", unchecked: noNamespaceYet},
		"the user may not apply it": {admission: fakeAdmission{object: forbidden}, unchecked: "forbidden", inconclusive: true},
		"a webhook has no dry run":  {admission: fakeAdmission{object: noDryRun}, unchecked: noDryRun.Message, inconclusive: true},
		"the server is overloaded":  {admission: fakeAdmission{object: overloaded}, unchecked: overloaded.Message, inconclusive: true},
		"the server times out":      {admission: fakeAdmission{object: live.ErrTimedOut}, unchecked: live.ErrTimedOut.Error(), inconclusive: true},

		"a webhook denies its pod":        {admission: fakeAdmission{pod: denied}, cause: cause.AdmissionDenied, says: "no latest tags"},
		"the user may not create pods":    {admission: fakeAdmission{pod: forbidden}, unchecked: "forbidden"},
		"its pod exceeds a quota for now": {admission: fakeAdmission{pod: overQuota}},
	} {
		t.Run(name, func(t *testing.T) {
			documents, err := manifest.Load(manifest.Input{Paths: []string{files.Stdin}, Stdin: strings.NewReader("---\n" + web), Namespace: "shop"})
			if err != nil {
				t.Fatal(err)
			}
			cluster := ruletest.Case{Given: []ruletest.Part{ruletest.Node("a"), ruletest.Object("Namespace shop", "")}}.Snapshot()
			question := rule.Question{Thresholds: rule.DefaultThresholds()}
			report, err := Run(t.Context(), Request{Documents: documents, Cluster: cluster, Admission: test.admission, Question: question})
			if err != nil {
				t.Fatal(err)
			}
			var got cause.Code
			for _, f := range report.Findings {
				got += f.Cause
			}
			if got != test.cause || !strings.Contains(fmt.Sprint(report.Findings), test.says) {
				t.Errorf("want %q saying %q, got %+v", test.cause, test.says, report.Findings)
			}
			var why string
			for _, entry := range report.Unchecked {
				why = entry.Why
			}
			if why != test.unchecked || report.Inconclusive != test.inconclusive {
				t.Errorf("got %v, inconclusive %t; want %q, %t", report.Unchecked, report.Inconclusive, test.unchecked, test.inconclusive)
			}
		})
	}
}

func TestEvictionAnswers(t *testing.T) {
	byPDB := &live.Refusal{Code: 429, Message: "Cannot evict pod as it would violate the pod's disruption budget."}
	for name, test := range map[string]struct {
		err                error
		denied, unanswered bool
	}{
		"allowed":               {},
		"refused by a PDB":      {err: byPDB},
		"denied by a webhook":   {err: denied, denied: true},
		"forbidden":             {err: forbidden, unanswered: true},
		"no dry run is allowed": {err: noDryRun, unanswered: true},
		"timed out":             {err: live.ErrTimedOut, unanswered: true},
	} {
		if got := readEvictionAnswer(test.err); (got.Denial != nil) != test.denied || (got.Unanswered != "") != test.unanswered {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
