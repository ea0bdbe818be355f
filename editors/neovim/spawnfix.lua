-- Put this file in the `lsp` folder of your configuration, and call vim.lsp.enable("spawnfix") in init.lua.
return {
  cmd = { "spawnfix", "server" },
  filetypes = { "python" },
  root_markers = { "pyproject.toml", "setup.py", "setup.cfg", ".git" },
}
