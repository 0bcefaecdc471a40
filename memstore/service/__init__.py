"""What can be done, one module a resource: each authorises, then calls storage and the catalog."""
