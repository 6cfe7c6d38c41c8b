package check

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/whystuck/whystuck/internal/analysis/predict"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/source/live"
	"github.com/whystuck/whystuck/internal/source/manifest"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// object is one manifest with the outcome of its dry run.
type object struct {
	*predict.Manifest
	document *manifest.Document
	applied  live.Applied
	answer   predict.DryRun
}

// dryRunName names its dry run under "Not checked".
func (o *object) dryRunName() string { return "a dry run of " + o.Ref.String() }

func (r *dryRunner) tryObjects(ctx context.Context, objects []*object) {
	errs := inParallel(len(objects), func(i int) error { return r.tryApply(ctx, objects[i]) })
	for i, o := range objects {
		if o.applied.ClusterScoped {
			o.Ref.Namespace = ""
		}
		if o.answer.NoNamespace {
			r.Skip("a dry run of the admission of objects in "+o.Ref.Namespace, noNamespaceYet)
		}
		r.readObjectAnswer(o, errs[i])
	}
}

// tryApply makes the dry run. If the object's namespace does not exist, it has the object validated in the stand-in namespace.
func (r *dryRunner) tryApply(ctx context.Context, o *object) (err error) {
	request := live.Manifest{JSON: o.document.JSON, Namespace: o.Ref.Namespace, Helm: o.document.FromHelm, Anew: o.Hook() != ""}
	o.applied, err = r.Admission.TryApply(ctx, request)
	refusal, refused := errors.AsType[*live.Refusal](err)
	o.answer.NoNamespace = refused && refusal.NoNamespace
	if !o.answer.NoNamespace || r.StandIn == "" {
		return err
	}
	request.Namespace = r.StandIn
	request.Anew = true
	_, err = r.Admission.TryApply(ctx, request)
	return err
}

func (r *dryRunner) readObjectAnswer(o *object, err error) {
	refusal, refused := errors.AsType[*live.Refusal](err)
	switch {
	case err == nil:
	case errors.Is(err, live.ErrUnknownKind):
		r.readUnknownKind(o)
	case refused:
		r.readRefusal(o, refusal)
	default:
		r.SkipEssential(o.dryRunName(), err.Error())
	}
}

// readRefusal decides whether a refusal is a fault of the manifest, something that the rest of the input changes, or no answer at all.
func (r *dryRunner) readRefusal(o *object, refusal *live.Refusal) {
	parsed := message.Admission(refusal.Message)
	invalid := failsValidation(refusal, parsed)
	dependency := r.dependencyInInput(o, refusal, parsed)
	switch {
	case o.answer.NoNamespace && !invalid:
		// The rules of the stand-in namespace say nothing about this object.
		r.Skip(o.dryRunName(), noNamespaceYet)
	case parsed.Cause == cause.RBACForbidden, message.Escalation(refusal.Message):
		r.SkipEssential(o.dryRunName(), "forbidden")
	case dependency != "":
		r.Skip(o.dryRunName(), "it depends on "+dependency+" in the input")
	case o.Kind == "Pod" && isSimulated(parsed):
		// The simulation knows better, because it has the rest of the input.
	case invalid:
		o.answer.Problems = r.problemsIn(o, refusal)
	case !o.IsApplied():
		// Admission does not matter for a hook that this installation does not run.
	case byAdmission(parsed):
		o.answer.Refusal = refusal.Message
	case isNoAnswer(refusal):
		r.SkipEssential(o.dryRunName(), phrase.Quote(refusal.Message))
	default:
		o.answer.Problems = r.problemsIn(o, refusal)
	}
}

func failsValidation(refusal *live.Refusal, parsed message.Refusal) bool {
	if byWebhookOrPolicy(parsed) || message.NoDryRun(refusal.Message) {
		return false
	}
	return refusal.Reason == metav1.StatusReasonInvalid || refusal.Code == http.StatusBadRequest
}

func byAdmission(parsed message.Refusal) bool {
	builtIn := []cause.Code{cause.QuotaExceeded, cause.LimitRangeViolation, cause.NamespaceTerminating}
	return byWebhookOrPolicy(parsed) || slices.Contains(builtIn, parsed.Cause)
}

func isNoAnswer(refusal *live.Refusal) bool {
	return message.NoDryRun(refusal.Message) || refusal.Code >= http.StatusInternalServerError || refusal.Code == http.StatusTooManyRequests
}

// dependencyInInput names the other object in the input that may lift a refusal once it is applied. A dry run cannot see it.
func (r *dryRunner) dependencyInInput(o *object, refusal *live.Refusal, parsed message.Refusal) string {
	namespace := o.Ref.Namespace
	crd := r.crds[o.GroupVersionKind().GroupKind()]
	roleNotFound := refusal.Reason == metav1.StatusReasonNotFound && o.Text("roleRef", "name") != ""
	inputHasRole := r.plan.HasKind("Role", namespace) || r.plan.HasKind("ClusterRole", "")
	switch {
	case crd != nil && crd.applied.SpecChanges && !byWebhookOrPolicy(parsed):
		return "the CustomResourceDefinition"
	case parsed.Cause == cause.QuotaExceeded && r.plan.HasKind("ResourceQuota", namespace):
		return "a ResourceQuota"
	case parsed.Cause == cause.LimitRangeViolation && r.plan.HasKind("LimitRange", namespace):
		return "a LimitRange"
	case message.CannotExpand(refusal.Message) && r.inputHasClassOf(o.Ref):
		return "a StorageClass"
	case roleNotFound && inputHasRole:
		return "a role"
	}
	return ""
}

func (r *dryRunner) inputHasClassOf(pvc finding.Ref) bool {
	existing := r.Cluster.PVCs.Get(pvc.Namespace, pvc.Name)
	return existing != nil && r.plan.Has(finding.Ref{Kind: "StorageClass", Name: volumehelpers.GetPersistentVolumeClaimClass(existing)})
}

// readUnknownKind reports a kind that neither the cluster nor the input defines.
func (r *dryRunner) readUnknownKind(o *object) {
	kind := o.GroupVersionKind()
	crd := r.crds[kind.GroupKind()]
	if crd != nil && slices.Contains(crd.document.ServedVersions(), kind.Version) {
		r.Skip(o.dryRunName(), "it depends on the CustomResourceDefinition in the input")
		return
	}
	if r.plan.UsesRemovedAPI(o.Manifest) {
		return
	}
	problem := predict.Problem{Line: o.LineOf("kind"), Text: fmt.Sprintf("the cluster serves no kind %s in %s", o.Kind, o.APIVersion)}
	switch {
	case crd != nil:
		problem.Because = "its CustomResourceDefinition in the input serves " + phrase.Or(phrase.List(crd.document.ServedVersions(), 4), "no version")
		problem.Remedy = "correct apiVersion"
	case o.Typed != nil:
		problem.Remedy = "use a version of that API that kubectl api-versions lists"
	default:
		problem.Remedy = "install its CustomResourceDefinition first, or correct apiVersion or kind"
	}
	o.answer.Problems = []predict.Problem{problem}
}

// problemsIn turns a refusal into problems, leaving out those that are found without a server too.
func (r *dryRunner) problemsIn(o *object, refusal *live.Refusal) (problems []predict.Problem) {
	if unknown := message.StrictFields(refusal.Message); len(unknown) > 0 {
		return unknownFieldProblems(o, unknown)
	}
	if len(refusal.Fields) == 0 {
		return []predict.Problem{{Text: "the API server refuses it: " + phrase.Quote(refusal.Message), Remedy: "change it as that message says"}}
	}
	immutableKnown := len(r.plan.ImmutableProblems(o.Manifest)) > 0
	for _, e := range refusal.Fields {
		switch {
		case message.Immutable(e.Message) && immutableKnown:
		case message.PortTaken(e.Message) && r.plan.KnowsNodePortHolder(o.Manifest, e.Field):
		case message.Immutable(e.Message):
			problems = append(problems, predict.ImmutableField(o.Manifest, e.Field))
		default:
			problems = append(problems, fieldProblem(o, e))
		}
	}
	return problems
}

func unknownFieldProblems(o *object, fields []string) (problems []predict.Problem) {
	for _, field := range fields {
		if slices.ContainsFunc(o.document.Problems, func(p manifest.Problem) bool { return p.Field == field }) {
			continue
		}
		problems = append(problems, predict.Problem{
			Line:   o.LineOf(field),
			Text:   "the API server does not know the field " + field,
			Remedy: "correct or remove " + field,
		})
	}
	return problems
}

func fieldProblem(o *object, e live.FieldError) predict.Problem {
	withoutExample, _, _ := strings.Cut(e.Message, " (e.g. ")
	problem := predict.Problem{
		Line:   o.LineOf(e.Field),
		Text:   "the API server refuses " + e.Field + ": " + phrase.Clip(withoutExample, 400),
		Remedy: "correct " + e.Field,
	}
	if e.Field == "metadata.annotations" && len(o.document.JSON) > apivalidation.TotalAnnotationSizeLimitB/2 {
		problem.Because = "kubectl apply keeps a copy of the whole manifest in an annotation"
		problem.Remedy = "apply it with --server-side, or make it smaller"
	}
	return problem
}
