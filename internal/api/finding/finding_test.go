package finding

import "testing"

func TestRate(t *testing.T) {
	for _, c := range []struct {
		name    string
		fix     Fix
		risk    Risk
		weakens bool
	}{
		{"a smaller request", Fix{Risk: Restarts, Actions: []Action{SetResources}}, Restarts, false},
		{"a removed taint", Fix{Risk: Safe, Actions: []Action{RemoveTaint}}, Destructive, true},
		{"one safeguard among other changes", Fix{Risk: Restarts, Actions: []Action{SetResources, RaiseQuota}}, Destructive, true},
		{"advice that says so itself", Fix{Risk: Safe, Weakens: true}, Destructive, true},
	} {
		c.fix.Rate()
		if c.fix.Risk != c.risk || c.fix.Weakens != c.weakens || c.fix.Harmless() == c.weakens {
			t.Errorf("%s is rated %+v", c.name, c.fix)
		}
	}
}

func TestRefString(t *testing.T) {
	for ref, want := range map[Ref]string{
		{Kind: "Deployment", Namespace: "shop", Name: "web"}:    "Deployment shop/web",
		{Kind: "Node", Name: "a"}:                               "Node a",
		{Kind: "Pod", Namespace: UnknownNamespace, Name: "web"}: "Pod web",
	} {
		if got := ref.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
