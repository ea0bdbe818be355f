-- Does in Neovim what a user would, and prints what it saw as JSON.
local function wait(what, condition)
  assert(vim.wait(tonumber(arg[1]) * 1000, condition, 20), "timed out: " .. what)
end

vim.opt.runtimepath:append("../configuration")
vim.cmd("filetype on")
vim.lsp.enable("spawnfix")
vim.cmd.edit("train.py")
vim.api.nvim_buf_set_lines(0, 0, 0, true, { "# unsaved" })
wait("a diagnostic", function()
  return (vim.diagnostic.get(0)[1] or {}).lnum == 6
end)
local found = vim.diagnostic.get(0)[1]

vim.api.nvim_win_set_cursor(0, { found.lnum + 1, found.col })
vim.lsp.buf.code_action({
  apply = true,
  filter = function(action)
    return action.isPreferred
  end,
})
wait("the fix", function()
  return #vim.diagnostic.get(0) == 0
end)
vim.cmd.write()
io.stdout:write(vim.json.encode({ code = found.code, column = found.col }))
