package scheduling_test

import (
	"testing"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

func TestPodsThatTheSchedulerNeverTries(t *testing.T) {
	naming := func(age string) *Builder {
		return Pod("web", age).With("spec: {resourceClaims: [{name: gpu, resourceClaimName: cards}]}")
	}
	templated := func() *Builder {
		return Pod("web", "5m").With("spec: {resourceClaims: [{name: gpu, resourceClaimTemplateName: one-card}]}")
	}
	a, template, held := Node("a"), Object("ResourceClaimTemplate one-card", ""), []string{"DeviceUnavailable Pod shop/web high confirmed"}
	Run(t, []Case{
		{Name: "its claim is misspelt", Given: []Part{a, naming("5m"), Object("ResourceClaim card", "")}, Want: held, Says: []string{`"cards" does not exist`, `Did you mean "card"?`}},
		{Name: "or may yet be applied", Given: []Part{a, naming("10s")}, Waiting: 1},
		{Name: "or is being deleted", Given: []Part{a, naming("5m"), Object("ResourceClaim cards", "").Deleted("10s", 0, "resource.kubernetes.io/delete-protection")}, Want: held, Says: []string{"being deleted"}},
		{Name: "or was not read", Given: []Part{a, naming("5m")}, Unread: []snapshot.Kind{snapshot.ResourceClaims}, Want: []string{"DeviceUnavailable Pod shop/web high possible"}},
		{Name: "with its claim there, the scheduler is to blame", Given: []Part{a, naming("5m"), Object("ResourceClaim cards", "")}, Want: []string{"SchedulerAbsent"}},
		{Name: "its template is missing", Given: []Part{a, templated()}, Want: held, Says: []string{`ResourceClaimTemplate "one-card" does not exist`}},
		{Name: "a quota refuses the claim", Want: held, Says: []string{"exceeded quota"},
			Given: []Part{a, template, templated().Event("1m", "FailedResourceClaimCreation", `PodResourceClaim gpu: create ResourceClaim web-gpu-x: resourceclaims "web-gpu-x" is forbidden: exceeded quota: cards`)}},
		{Name: "nothing makes the claim", Given: []Part{a, template, templated()}, Want: []string{"DeviceUnavailable Pod shop/web high likely"}, Says: []string{"kube-controller-manager"}},
		{Name: "its gang is incomplete", Given: []Part{a, Pod("web", "5m").With("spec: {schedulingGroup: {podGroupName: ring}}")}, Want: []string{"QueueWait"}, Says: []string{"PodGroup ring"}},
	})
}

func TestTheSchedulersNewerWordings(t *testing.T) {
	blind := []snapshot.Kind{snapshot.Nodes}
	said := func(text string) []Part { return []Part{Pod("web", "5m").Refused("0/2 nodes are available: " + text)} }
	Run(t, []Case{
		{Name: "a feature is not declared", Given: said("2 node(s) didn't match Pod's required features."), Unread: blind, Want: []string{"NodeSelectorMismatch"}, Says: []string{"does not declare"}, Omits: []string{"selector"}},
		{Name: "what was done to a claim is no reason", Given: said("2 Insufficient cpu. deletion of ResourceClaim completed"), Unread: blind, Want: []string{"InsufficientResources Pod shop/web"}},
		{Name: "allocating takes too long", Given: said("2 timed out trying to allocate devices."), Unread: blind, Want: []string{"DeviceUnavailable"}},
	})
}
