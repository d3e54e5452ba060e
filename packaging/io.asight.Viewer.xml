<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-asysrep">
    <comment>Asight Systems report</comment>
    <glob pattern="*.asysrep"/>
  </mime-type>
  <mime-type type="application/x-acurep">
    <comment>Asight Compute report</comment>
    <glob pattern="*.acurep"/>
  </mime-type>
</mime-info>
