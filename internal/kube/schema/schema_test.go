package schema

import (
	"reflect"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
)

func TestPlace(t *testing.T) {
	for _, c := range []struct{ path, name, spelling, home string }{
		{"spec", "replica", "replicas", ""},
		{"spec.template.spec", "nodeselector", "nodeSelector", ""},
		{"spec", "containers", "", "under spec.template.spec"},
		{"spec.template.spec.containers", "tolerations", "", "under spec.template.spec"},
		{"spec", "frobnicate", "", ""},
	} {
		path := strings.Split(c.path, ".")
		advice := Place(reflect.TypeFor[appsv1.Deployment](), path, c.name, nil)
		var home string
		if advice.Home != nil {
			home = advice.Under()
		}
		if advice.Spelling != c.spelling || home != c.home {
			t.Errorf("%s in %s: got %q and %q, want %q and %q", c.name, c.path, advice.Spelling, home, c.spelling, c.home)
		}
	}
}
