package whocan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	authnv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/protect/grant"
	"github.com/rayguard/rayguard/internal/protect/jobrights"
)

func (s *search) addSubjects(ctx context.Context) error {
	bindings, bindingsErr := s.readBindings(ctx)
	roles, rolesErr := s.readRoles(ctx)
	if err := errors.Join(bindingsErr, rolesErr); err != nil {
		return err
	}
	s.addInherited(bindings, roles)
	for _, b := range bindings {
		if b.IsAutoscalers { // The guard lets it do no more than scale.
			continue
		}
		rules, isRead := roles[b.Role]
		if !isRead {
			if err := s.addByAsking(ctx, b); err != nil {
				return err
			}
			continue
		}
		for _, way := range slices.Concat(directWays, indirectWays) {
			isCovered := func(question auth.Action) bool { return covers(rules, question) }
			if slices.ContainsFunc(way.questions(s.report.Namespace, s.report.Objects), isCovered) {
				s.add(way, b.Name, b.Subjects...)
			}
		}
	}
	for subject := range s.waysOf {
		s.report.Holders = append(s.report.Holders, s.holderOf(subject))
	}
	return nil
}

func (s *search) readBindings(ctx context.Context) (bindings []jobrights.Binding, _ error) {
	var local rbacv1.RoleBindingList
	var global rbacv1.ClusterRoleBindingList
	err := errors.Join(
		s.list(ctx, &local, "Rights in this namespace: you may not list its rolebindings."),
		s.list(ctx, &global, "Rights that hold in every namespace, such as those of the cluster's admins: you may not list clusterrolebindings."))
	for _, b := range local.Items {
		binding := jobrights.OfRoleBinding(&b)
		bindings = append(bindings, binding)
		if expires, isGrant := grant.Expiry(&b); isGrant {
			s.grantEnds[binding.Name] = metav1.NewTime(expires)
		}
	}
	for _, b := range global.Items {
		bindings = append(bindings, jobrights.OfClusterRoleBinding(&b))
	}
	return bindings, err
}

func (s *search) readRoles(ctx context.Context) (map[rbacv1.RoleRef][]rbacv1.PolicyRule, error) {
	var local rbacv1.RoleList
	var global rbacv1.ClusterRoleList
	err := errors.Join(s.list(ctx, &local, ""), s.list(ctx, &global, ""))
	rules := map[rbacv1.RoleRef][]rbacv1.PolicyRule{}
	for _, role := range local.Items {
		rules[rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role.Name}] = role.Rules
	}
	for _, role := range global.Items {
		rules[rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role.Name}] = role.Rules
	}
	return rules, err
}

// addByAsking is for a binding whose role does not exist, or may not be read. Its subjects' ways may then come from another binding.
func (s *search) addByAsking(ctx context.Context, b jobrights.Binding) error {
	for _, subject := range b.Subjects {
		for _, way := range slices.Concat(directWays, indirectWays) {
			allowed, err := s.ask(ctx, userOf(s.canonical(subject)), way)
			if apierrors.IsForbidden(err) {
				unseen := fmt.Sprintf("What the %s gives: you may not read the %s %s.", b.Name, b.Role.Kind, b.Role.Name)
				s.report.Unseen = append(s.report.Unseen, unseen)
				return nil
			}
			if err != nil {
				return err
			}
			if allowed {
				s.add(way, b.Name, subject)
			}
		}
	}
	return nil
}

// canonical spells a subject the same way in every binding.
func (s *search) canonical(subject rbacv1.Subject) rbacv1.Subject {
	if subject.Kind != rbacv1.ServiceAccountKind {
		return rbacv1.Subject{Kind: subject.Kind, Name: subject.Name}
	}
	return rbacv1.Subject{Kind: subject.Kind, Name: subject.Name, Namespace: cmp.Or(subject.Namespace, s.report.Namespace)}
}

func userOf(subject rbacv1.Subject) authnv1.UserInfo {
	switch subject.Kind {
	case rbacv1.GroupKind:
		return authnv1.UserInfo{Groups: []string{subject.Name}}
	case rbacv1.ServiceAccountKind:
		return authnv1.UserInfo{Username: "system:serviceaccount:" + subject.Namespace + ":" + subject.Name}
	default:
		return authnv1.UserInfo{Username: subject.Name}
	}
}

func (s *search) add(way Way, through string, subjects ...rbacv1.Subject) {
	for _, subject := range subjects {
		subject = s.canonical(subject)
		if s.waysOf[subject] == nil {
			s.waysOf[subject] = sets.New[Way]()
			s.bindingsOf[subject] = sets.New[string]()
		}
		s.waysOf[subject].Insert(way)
		s.bindingsOf[subject].Insert(through)
	}
}

func (s *search) holderOf(subject rbacv1.Subject) Holder {
	lacks := func(way Way) bool { return !s.waysOf[subject].Has(way) }
	holder := Holder{
		Kind:     subject.Kind,
		Name:     subject.Name,
		Direct:   slices.DeleteFunc(slices.Clone(directWays), lacks),
		Indirect: slices.DeleteFunc(slices.Clone(indirectWays), lacks),
		Through:  sets.List(s.bindingsOf[subject]),
	}
	holder.Grants = maps.Clone(s.grantEnds)
	maps.DeleteFunc(holder.Grants, func(binding string, _ metav1.Time) bool { return !s.bindingsOf[subject].Has(binding) })
	if subject.Namespace != "" {
		holder.Name = subject.Namespace + "/" + subject.Name
	}
	return holder
}
