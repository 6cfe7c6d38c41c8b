package check

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/source/live"
	"github.com/whystuck/whystuck/internal/source/manifest"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// parallelDryRuns is how many run at once. Once that many have timed out, no more are made.
const parallelDryRuns = 8

// inParallel calls ask for each index below n, and returns its errors.
func inParallel(n int, ask func(i int) error) []error {
	errs, slots := make([]error, n), make(chan struct{}, parallelDryRuns)
	var group sync.WaitGroup
	var timeouts atomic.Int32
	for i := range n {
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			if timeouts.Load() >= parallelDryRuns {
				errs[i] = errors.New("the server has stopped answering")
			} else if errs[i] = ask(i); errors.Is(errs[i], live.ErrTimedOut) {
				timeouts.Add(1)
			}
		})
	}
	group.Wait()
	return errs
}

// dryRun is what the API server has said of one document.
type dryRun struct {
	live.Applied
	// noNamespace is true if its namespace does not exist, so that it could only be validated, in another.
	noNamespace bool
	// problems are why it is invalid, and refusal why admission does not let it in.
	problems []manifest.Problem
	refusal  string
}

// askServer makes a dry run of every document that is not already known to be invalid.
func (c *check) askServer(ctx context.Context) {
	if c.Admission == nil {
		c.skipUpdates()
		return
	}
	documents := slices.DeleteFunc(slices.Clone(c.Documents), func(d *manifest.Document) bool { return d.Invalid })
	answers := make([]dryRun, len(documents))
	errs := inParallel(len(documents), func(i int) error { return c.tryApply(ctx, documents[i], &answers[i]) })
	c.dryRuns = map[*manifest.Document]*dryRun{}
	for i, d := range documents {
		if c.dryRuns[d] = &answers[i]; answers[i].ClusterScoped {
			d.Ref.Namespace = ""
		}
	}
	for i, d := range documents {
		c.readAnswer(d, errs[i])
	}
}

func (c *check) tryApply(ctx context.Context, d *manifest.Document, answer *dryRun) (err error) {
	m := live.Manifest{JSON: d.JSON, Namespace: d.Ref.Namespace, Helm: d.FromHelm, Anew: d.Hook() != ""}
	answer.Applied, err = c.Admission.TryApply(ctx, m)
	if refusal, ok := errors.AsType[*live.Refusal](err); !ok || !refusal.NoNamespace {
		return err
	}
	if answer.noNamespace = true; c.StandIn == "" {
		return err
	}
	m.Namespace, m.Anew = c.StandIn, true
	_, err = c.Admission.TryApply(ctx, m)
	return err
}

// readAnswer sorts the outcome of a document's dry run: a fault, something that the rest of the input changes, or no answer.
func (c *check) readAnswer(d *manifest.Document, err error) {
	answer := c.dryRuns[d]
	refusal, refused := errors.AsType[*live.Refusal](err)
	if answer.noNamespace {
		c.skip("a dry run of the admission of objects in "+d.Ref.Namespace, "its namespace does not exist yet")
	}
	switch {
	case err == nil:
		return
	case errors.Is(err, live.ErrUnknownKind):
		c.notServed(d)
		return
	case !refused:
		c.unasked(d, err.Error())
		return
	}
	said := message.Admission(refusal.Message)
	invalid := !guarded(said.Cause) && !message.NoDryRun(refusal.Message) && (refusal.Reason == metav1.StatusReasonInvalid || refusal.Code == http.StatusBadRequest)
	switch dependency := c.dependency(d, refusal, said); {
	case answer.noNamespace && !invalid:
		// The other namespace's rules say nothing about this object.
		c.skip(dryRunOf(d), "its namespace does not exist yet")
	case said.Cause == cause.RBACForbidden || message.Escalation(refusal.Message):
		c.unasked(d, "forbidden")
	case dependency != "":
		c.skip(dryRunOf(d), "it depends on "+dependency+" in the input")
	case d.Kind == "Pod" && replayed(said):
		// The replay knows better, since it has the rest of the input.
	case invalid:
		answer.problems = c.serverProblems(d, refusal)
	case !runs(d):
	case guarded(said.Cause) || slices.Contains([]cause.Code{cause.QuotaExceeded, cause.LimitRangeViolation, cause.NamespaceTerminating}, said.Cause):
		answer.refusal = refusal.Message
	case message.NoDryRun(refusal.Message) || refusal.Code >= http.StatusInternalServerError || refusal.Code == http.StatusTooManyRequests:
		c.unasked(d, phrase.Quote(refusal.Message))
	default:
		answer.problems = c.serverProblems(d, refusal)
	}
}

// replayed is true of the refusals of a pod that the replay of admission foresees too.
func replayed(said message.Refusal) bool {
	return said.Sign == message.RequestOverLimit || said.Sign == message.ClassConflict ||
		slices.Contains([]cause.Code{cause.QuotaExceeded, cause.LimitRangeViolation, cause.PodSecurityViolation, cause.ServiceAccountMissing, cause.ClassMissing}, said.Cause)
}

func dryRunOf(d *manifest.Document) string { return "a dry run of " + d.Ref.String() }

// unasked notes a document that the server may or may not take, which rules out an all-clear.
func (c *check) unasked(d *manifest.Document, why string) {
	c.skip(dryRunOf(d), why)
	c.inconclusive = true
}

// dependency names the other object in the input that, once applied, may lift a refusal. A dry run cannot see it.
func (c *check) dependency(d *manifest.Document, refusal *live.Refusal, said message.Refusal) string {
	switch crd := c.definitions[d.GroupVersionKind().GroupKind()]; {
	case crd != nil && c.dryRuns[crd] != nil && c.dryRuns[crd].SpecChanges && !guarded(said.Cause):
		return "the CustomResourceDefinition"
	case said.Cause == cause.QuotaExceeded && c.brings("ResourceQuota", d.Ref.Namespace):
		return "a ResourceQuota"
	case said.Cause == cause.LimitRangeViolation && c.brings("LimitRange", d.Ref.Namespace):
		return "a LimitRange"
	case message.CannotExpand(refusal.Message) && c.unapplied[finding.Ref{Kind: "StorageClass", Name: c.classOf(d.Ref)}]:
		return "a StorageClass"
	case refusal.Reason == metav1.StatusReasonNotFound && d.Text("roleRef", "name") != "" && (c.brings("Role", d.Ref.Namespace) || c.brings("ClusterRole", "")):
		return "a role"
	}
	return ""
}

// notServed faults a kind that neither the cluster nor the input defines.
func (c *check) notServed(d *manifest.Document) {
	kind := d.GroupVersionKind()
	problem := manifest.Problem{
		Line: d.LineOf("kind"), Text: fmt.Sprintf("the cluster serves no kind %s in %s", d.Kind, d.APIVersion),
		Remedy: "install its CustomResourceDefinition first, or correct apiVersion or kind",
	}
	switch crd := c.definitions[kind.GroupKind()]; {
	case crd != nil && slices.Contains(crd.ServedVersions(), kind.Version):
		c.skip(dryRunOf(d), "it depends on the CustomResourceDefinition in the input")
		return
	case len(c.removed(d)) > 0:
		return
	case crd != nil:
		problem.Because = fmt.Sprintf("its CustomResourceDefinition in the input serves %s", phrase.Or(phrase.List(crd.ServedVersions(), 4), "no version"))
		problem.Remedy = "correct apiVersion"
	case d.Object != nil:
		problem.Remedy = "use a version of that API that the cluster has, as kubectl api-versions lists them"
	}
	c.dryRuns[d].problems = []manifest.Problem{problem}
}

// definitionsIn indexes the CustomResourceDefinitions by what they define.
func definitionsIn(documents []*manifest.Document) map[schema.GroupKind]*manifest.Document {
	definitions := map[schema.GroupKind]*manifest.Document{}
	for _, d := range documents {
		if d.Kind == "CustomResourceDefinition" {
			definitions[schema.GroupKind{Group: d.Text("spec", "group"), Kind: d.Text("spec", "names", "kind")}] = d
		}
	}
	return definitions
}

// serverProblems words a refusal, without what has been found with no server.
func (c *check) serverProblems(d *manifest.Document, refusal *live.Refusal) (problems []manifest.Problem) {
	if unknown := message.StrictFields(refusal.Message); len(unknown) > 0 {
		for _, field := range unknown {
			if !slices.ContainsFunc(d.Problems, func(p manifest.Problem) bool { return p.Field == field }) {
				problems = append(problems, manifest.Problem{Line: d.LineOf(field), Text: "the API server knows no field " + field, Remedy: "correct or remove " + field})
			}
		}
		return problems
	}
	if len(refusal.Fields) == 0 {
		return []manifest.Problem{{Text: "the API server refuses it: " + phrase.Clip(phrase.OneLine(refusal.Message), 400), Remedy: "change it as that answer says"}}
	}
	alreadyImmutable := len(c.immutable(d)) > 0
	for _, e := range refusal.Fields {
		text, _, _ := strings.Cut(e.Message, " (e.g. ")
		problem := manifest.Problem{Line: d.LineOf(e.Field), Text: "the API server refuses " + e.Field + ": " + phrase.Clip(text, 400), Remedy: "correct " + e.Field}
		switch {
		case message.Immutable(e.Message) && alreadyImmutable, message.PortTaken(e.Message) && c.explainsPort(d, e.Field):
			continue
		case message.Immutable(e.Message):
			problem = unchangeable(d, e.Field)
		case e.Field == "metadata.annotations" && len(d.JSON) > apivalidation.TotalAnnotationSizeLimitB/2:
			problem.Because, problem.Remedy = "kubectl apply keeps a copy of the whole manifest in an annotation", "apply it with --server-side, or make it smaller"
		}
		problems = append(problems, problem)
	}
	return problems
}
