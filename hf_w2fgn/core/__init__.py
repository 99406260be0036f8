"""All that a checkpoint carries. Modules here import only their siblings, as remote code requires."""
