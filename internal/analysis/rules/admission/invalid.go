package admission

import (
	"cmp"
	"reflect"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/kube/schema"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// explainInvalid explains an object that fails the API server's validation.
func (c *checker) explainInvalid(v *rule.Verdict) {
	refusal := c.refusal
	if refusal.Sign == message.RequestOverLimit && c.explainDefaultLimit(v) {
		return
	}
	if refusal.Means != "" {
		v.SetSummary("%s: %s", refusal.Means, c.quotedDetail())
	} else {
		v.SetSummary("the API server rejects it as invalid: %s", c.quotedDetail())
	}
	switch refusal.Sign {
	case message.UnknownField:
		c.explainUnknownField(v)
	case message.RequestOverLimit:
		v.AddDetail("if the container sets no %s limit, the limit is a LimitRange's default", kube.ResourceTitle(corev1.ResourceName(refusal.Resource)))
		v.ToConfirm(c.describeLimitRangesCommand())
	}
	if c.owner.Kind == "Job" && message.Immutable(refusal.Detail) {
		v.AddFix(finding.Safe, "that field of a Job cannot be changed: apply the Job under a new name, once it is safe to run it again")
		v.AddFix(finding.Destructive, "delete %s with its pods and their logs, and apply it again, which runs it again", c.owner).
			WithCommands(c.Kubectl.On("delete", c.owner))
		return
	}
	v.AddFix(finding.Restarts, "%s in %s", phrase.Or(refusal.Remedy, "correct that field"), c.owner)
}

// explainUnknownField says how the field is spelled, or where it belongs.
func (c *checker) explainUnknownField(v *rule.Verdict) {
	kind, path, name := message.Misplaced(c.refusal.Detail)
	resource := snapshot.ResourceFor("", cmp.Or(kind, c.workload.Ref.Kind))
	if resource == nil {
		return
	}
	advice := schema.Place(reflect.TypeOf(resource.New()), path, name, nil)
	switch {
	case advice.Spelling != "":
		v.AddDetail("did you mean %s?", advice.Spelling)
	case advice.Home != nil:
		v.AddDetail("%s belongs %s. The indentation is probably wrong; in a Helm template, check nindent", name, advice.Under())
		v.AddFix(finding.Restarts, "move %s %s in %s", name, advice.To(), c.owner)
	}
}
