# Generated from lib/api by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutpolicies.quorate.cluster.x-k8s.io
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
spec:
  group: quorate.cluster.x-k8s.io
  scope: Cluster
  names:
    kind: RolloutPolicy
    listKind: RolloutPolicyList
    plural: rolloutpolicies
    singular: rolloutpolicy
    categories:
      - cluster-api
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: At once
          type: integer
          jsonPath: .spec.maxConcurrent
        - name: Ordered by
          type: string
          jsonPath: .spec.order.label
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Places
          type: string
          jsonPath: .metadata.annotations.quorate\.cluster\.x-k8s\.io/places
          priority: 1
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                clusterSelector:
                  type: object
                  properties:
                    matchLabels:
                      description: Labels that a Cluster must have.
                      type: object
                      additionalProperties:
                        type: string
                    matchExpressions:
                      description: Requirements that its labels must meet.
                      maxItems: 32
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            minLength: 1
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            description: The label.
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            description: How the label is tested.
                          values:
                            description: The values, for `In` and `NotIn`.
                            maxItems: 64
                            type: array
                            items:
                              type: string
                              maxLength: 63
                        required:
                          - key
                          - operator
                      x-kubernetes-validations:
                        - rule: self.all(each, (each.operator in ['In', 'NotIn']) == (has(each.values) && size(each.values) > 0))
                          messageExpression: '"must have values for In and NotIn, and none for Exists and DoesNotExist."'
                  description: The Clusters that it covers, in any namespace. `{}` selects all.
                maxConcurrent:
                  type: integer
                  minimum: 0
                  maximum: 1000
                  format: int32
                  description: How many of them may roll out at once. With 0, none starts.
                order:
                  description: A cluster starts only when no cluster of an earlier group has a rollout left to do.
                  type: object
                  properties:
                    label:
                      type: string
                      minLength: 1
                      maxLength: 317
                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      description: The label of the Clusters that puts them into groups.
                    values:
                      minItems: 1
                      maxItems: 64
                      type: array
                      items:
                        type: string
                        maxLength: 63
                      x-kubernetes-list-type: set
                      description: The label's values, with the first group first. Clusters with none of them go last.
                    delaySeconds:
                      description: How long a cluster of a later group waits once it is due, so that a change to many clusters has reached the earlier groups. The default is 30.
                      type: integer
                      minimum: 0
                      format: int32
                  required:
                    - label
                    - values
              required:
                - clusterSelector
                - maxConcurrent
              description: The desired state.
          required:
            - spec
          description: A limit on how many clusters replace healthy machines at once, and their order. It has no namespace.
