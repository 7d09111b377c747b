package signin

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	authnv1 "k8s.io/api/authentication/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

const (
	reservedPrefix = "system:"
	// noPrefix turns off the prefix of user names, but not that of groups, as in the API server.
	noPrefix = "-"
)

func identityFrom(config v1alpha1.OIDC, claims claims) (Session, error) {
	var name string
	if err := json.Unmarshal(claims[config.UsernameClaim], &name); err != nil || name == "" {
		return Session{}, fmt.Errorf("the identity provider sent no text claim %q: "+
			"check dashboard.oidc.usernameClaim and scopes", config.UsernameClaim)
	}
	verified, stated := claims["email_verified"]
	if config.UsernameClaim == "email" && stated && strings.Trim(string(verified), `"`) != "true" {
		return Session{}, errors.New("the provider has not verified your email address")
	}
	if config.UsernamePrefix != noPrefix {
		name = config.UsernamePrefix + name
	}
	session := Session{Username: name, GroupsProblem: groupsProblem(config.GroupsClaim, claims)}
	if strings.HasPrefix(session.Username, reservedPrefix) {
		return Session{}, errors.New("user names that start with system: are reserved for Kubernetes")
	}
	groups, ok := textsOf(claims[config.GroupsClaim])
	if !ok {
		return Session{}, fmt.Errorf("the claim %q is not a list of names: check dashboard.oidc.groupsClaim", config.GroupsClaim)
	}
	session.Extra = map[string]authnv1.ExtraValue{}
	for key, claim := range config.ExtraClaims {
		values, ok := textsOf(claims[claim])
		if !ok {
			return Session{}, fmt.Errorf("the claim %q is not text: check dashboard.oidc.extraClaims", claim)
		}
		if len(values) > 0 {
			session.Extra[key] = values
		}
	}
	for _, group := range groups {
		group = config.GroupsPrefix + group
		if !strings.HasPrefix(group, reservedPrefix) {
			session.Groups = append(session.Groups, group)
		}
	}
	return session, nil
}

func groupsProblem(claim string, claims claims) GroupsProblem {
	var elsewhere map[string]string
	switch {
	case claims[claim] != nil:
		return 0
	case json.Unmarshal(claims["_claim_names"], &elsewhere) == nil && elsewhere[claim] != "": // As Entra sends it.
		return groupsTooMany
	default:
		return groupsAbsent
	}
}

// GroupsProblem says why a session has no groups. It is zero where the provider stated them.
type GroupsProblem int

const (
	groupsAbsent GroupsProblem = iota + 1
	groupsTooMany
)

var groupsExplanations = map[GroupsProblem]string{
	groupsAbsent: "Your identity provider sent no groups, so no group's rights apply. " +
		"If you are in one, an admin should check the policy's dashboard.oidc.groupsClaim and scopes.",
	groupsTooMany: "Your identity provider left your groups out because there are too many, so no group's rights apply. " +
		"An admin can have it send only those that are assigned to this application.",
}

// Explain returns sentences for a user who is refused, or "" if there is no problem.
func (p GroupsProblem) Explain() string { return groupsExplanations[p] }

// textsOf reads a claim that is absent, one text or a list of them.
func textsOf(claim json.RawMessage) (texts []string, ok bool) {
	if claim == nil || json.Unmarshal(claim, &texts) == nil {
		return texts, true
	}
	var text string
	err := json.Unmarshal(claim, &text)
	return []string{text}, err == nil
}
