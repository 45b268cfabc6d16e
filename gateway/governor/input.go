package governor

import (
	"topicgate/gateway"
	"topicgate/gateway/catalog"
)

// facts returns what a policy sees of a record.
func facts(record catalog.Topic) *gateway.Topic {
	if record.Revision == 0 {
		return nil
	}
	if reserved(record) {
		record.Creator = "" // the name may yet turn out to be somebody else's topic
	}
	return &record.Topic
}

func (g *Governor) named(access gateway.Access) gateway.Access {
	if access.Resource.Type == gateway.ResourceInstance {
		access.Resource.Name = g.options.Name
	}
	return access
}

// input gathers the facts of an access. Creating or deleting a whole topic may
// also rest on a right on the instance, whose entries withInstance adds.
func (g *Governor) input(instance gateway.InstanceFacts, caller *gateway.Caller, access gateway.Access, withInstance bool) *gateway.Input {
	input := newInput(instance, caller, g.named(access))
	if !g.bound(caller) {
		return input
	}
	g.options.Catalog.Read(func(v *catalog.View) {
		input.ACLs = append(input.ACLs, v.MatchingACLs(g.options.Name, caller.Principal, input.Resource)...)
		if withInstance {
			whole := gateway.Resource{Type: gateway.ResourceInstance, Name: g.options.Name}
			input.ACLs = append(input.ACLs, v.MatchingACLs(g.options.Name, caller.Principal, whole)...)
		}
		if access.Operation == gateway.OpIdempotentWrite {
			input.ACLs = append(input.ACLs, v.WriteACLs(g.options.Name, caller.Principal)...)
		}
	})
	return input
}

func newInput(instance gateway.InstanceFacts, caller *gateway.Caller, access gateway.Access) *gateway.Input {
	input := &gateway.Input{
		Version: gateway.InputVersion, Action: access.Action(), Resource: access.Resource, Setting: access.Setting, MessageType: access.MessageType,
		Principal: caller.Principal, Client: caller.Client, Origin: caller.Origin, Instance: instance, ACLs: []gateway.ACL{},
	}
	if input.Principal.Groups == nil {
		input.Principal.Groups = []string{}
	}
	return input
}
